import pytest

from cellcue.bundle import Part, archive, build_bundle, load_bundle
from cellcue.bundle.card import card_text
from cellcue.bundle.loading import parse_bundle
from cellcue.bundle.roles import ClassRoles
from cellcue.bundle.writing import combine_bundles
from cellcue.errors import CellcueError
from cellcue_trainer.export import save_bundle
from tests.bundle.fuzzing import small_bundle, small_detector, small_graph
from tests.support import run


def test_a_taught_bundle_needs_no_nuclei_and_fires_its_own_event():
    taught = build_bundle("taught", detectors=[small_detector("burst", channel_count=2)])
    assert not taught.needs_nuclei and taught.channel_count == 2
    assert taught.events == taught.default_events == ("burst",)
    assert "burst" in card_text(taught) and "Classifier" not in card_text(taught)


def test_a_part_that_a_bundle_lacks_is_the_shipped_one():
    bundle = build_bundle("mine", small_bundle().classifier)
    assert bundle.classes == ("a", "b", "c") and bundle.needs_nuclei
    assert bundle.segmenter is load_bundle().segmenter
    assert bundle.events == bundle.default_events == ("anaphase_onset",)
    assert load_bundle().events == ("anaphase_onset", "mitotic_entry", "death")


def test_bundles_are_combined_unless_two_hold_the_same_part(tmp_path):
    save_bundle(build_bundle("taught", detectors=[small_detector("burst")]), tmp_path / "t.cue")
    done = run("cellcue", "combine", "hela-h2b", tmp_path / "t.cue", "--out", tmp_path / "both.cue")
    both = load_bundle(tmp_path / "both.cue")
    assert both.needs_nuclei and {"burst", "anaphase_onset", "death"} <= set(both.events)
    assert "before_anaphase" in done.stdout and "burst" in done.stdout
    with pytest.raises(CellcueError, match="both and small both hold a classifier"):
        combine_bundles("all", [both, small_bundle()])


def test_a_detector_that_gives_other_values_is_refused():
    swapped = small_bundle().members | {archive.detector_member(0): small_graph(gain=1.1)}
    with pytest.raises(CellcueError, match=r"self-check fails: detectors/0\.onnx"):
        parse_bundle(archive.pack(swapped), "small.cue")


def test_a_bundle_holds_something_and_no_event_twice():
    with pytest.raises(CellcueError, match="no classifier, segmenter or detector"):
        build_bundle("empty")
    with pytest.raises(CellcueError, match="same event"):
        build_bundle("twice", detectors=[small_detector("a"), small_detector("A")])
    with pytest.raises(CellcueError, match="cannot load"):
        Part(small_detector("a").entry, b"not a graph")


def test_roles_follow_whole_names_unless_they_are_stated():
    classes = ("non-apoptotic", "Apoptotic", "post-mitotic", "2 Pro-metaphase", "late_anaphase")
    roles = ClassRoles(classes)
    assert roles.dying.tolist() == [False, True, False, False, False]
    assert roles.mitotic.tolist() == [False, False, False, True, True]
    assert roles.before_anaphase.tolist() == [False, False, False, True, False]
    stated = ClassRoles(classes, {"post-mitotic": "dying"})
    assert stated.dying.tolist() == [False, False, True, False, False]
    assert stated.events == ("death",)
