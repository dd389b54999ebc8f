from dataclasses import replace

import numpy as np
import pytest

from cellcue.bundle import load_bundle
from cellcue.errors import CellcueError
from cellcue.features.costs import load_costs
from cellcue_trainer import export
from cellcue_trainer.data.folds import balanced_accuracy
from cellcue_trainer.fitting.heads import DenseHead
from cellcue_trainer.fitting.prices import REFERENCE_COSTS
from cellcue_trainer.settings import TrainingSettings
from cellcue_trainer.training import train
from tests.trainer.shapes import SHAPES, shape_cells

CHEAP_GROUPS = ("Ring Profile", "Ring Harmonics", "Cell Brightness", "Cell Outline")
QUICK = TrainingSettings(candidates=CHEAP_GROUPS, model="linear")
LEARNED_ONLY = TrainingSettings(groups=("Learned",), steps=40)


def accuracy_on_new_cells(bundle):
    cells = shape_cells(seed=1, classes=bundle.classes)
    return balanced_accuracy(cells.targets, bundle.classify(cells.vignettes).argmax(axis=1))


@pytest.mark.parametrize(
    ("model", "hidden_layers", "class_count"),
    [("linear", (), 2), ("mlp", (), 2), ("mlp", (16, 8), 3), ("forest", (), 2)],
)
def test_each_model_learns_and_is_exported(model, hidden_layers, class_count):
    settings = TrainingSettings(groups=("Ring Profile",), model=model, hidden_layers=hidden_layers)
    cells = shape_cells(classes=list(SHAPES)[:class_count])
    assert accuracy_on_new_cells(train(cells, settings).bundle) > 0.9


def test_the_paper_preset_censors_slow_groups_and_trains_a_forest():
    fast = ("Radon Coefficients ()", "Multiscale Histograms ()")
    settings = TrainingSettings(paper_preset=True, candidates=(*fast, "Gabor Textures ()"))
    bundle = train(shape_cells(6), settings).bundle
    assert set(bundle.groups) <= set(fast) and "300 trees" in bundle.classifier.entry.card.model
    assert accuracy_on_new_cells(bundle) > 0.7


def test_networks_and_groups_are_blended_and_a_seed_gives_one_bundle():
    settings = replace(LEARNED_ONLY, groups=("Ring Profile", "Learned"), model="linear")
    first, again = train(shape_cells(), settings), train(shape_cells(), settings)
    assert first.bundle.groups == ("Ring Profile", "Learned x3")
    assert first.bundle.sha256 == again.bundle.sha256
    assert accuracy_on_new_cells(first.bundle) > 0.95
    assert min(first.importances.values()) > 0


def test_a_network_can_start_from_the_shipped_one_and_says_so():
    settings = replace(LEARNED_ONLY, start_from=load_bundle(), max_networks=1)
    bundle = train(shape_cells(), settings).bundle
    assert bundle.groups == ("Learned",) and accuracy_on_new_cells(bundle) > 0.95
    assert (
        bundle.classifier.entry.card.pretrained_on == load_bundle().classifier.entry.card.trained_on
    )


def test_among_equally_good_choices_the_cheapest_wins():
    training = train(shape_cells(), replace(QUICK, model="auto"))
    assert len(training.bundle.groups) < len(CHEAP_GROUPS)
    assert training.chosen.choice.model == "linear" and training.chosen.balanced_accuracy == 1


def test_the_budget_is_kept_on_the_target_device():
    reference = load_costs(REFERENCE_COSTS)
    slow = dict.fromkeys(reference.group_us, 500.0) | {"Cell Outline": 1.0}
    costs = reference.model_copy(update={"group_us": slow})
    settings = replace(QUICK, costs=costs, candidates=(*CHEAP_GROUPS, "Learned"), budget_us=60)
    bundle = train(shape_cells(), settings).bundle
    assert bundle.groups == ("Cell Outline",)
    assert costs.total_us(bundle.groups) <= bundle.classifier.entry.card.cost_us <= 60
    with pytest.raises(CellcueError, match=r"cheapest group.*--budget-ms"):
        train(shape_cells(), replace(settings, budget_us=1))


def test_the_channel_that_tells_the_classes_apart_is_found():
    cells = shape_cells()
    blank = shape_cells(36, classes=["interphase"]).vignettes
    cells = replace(cells, vignettes=np.concatenate([blank, cells.vignettes], axis=1))
    bundle = train(cells, replace(QUICK, candidates=("Ring Profile", "Ring Profile @1"))).bundle
    assert (
        "Ring Profile @1" in bundle.groups and bundle.classifier.entry.card.balanced_accuracy > 0.95
    )
    with pytest.raises(CellcueError, match="needs 2 channels"):
        bundle.classify(blank)


def test_meaningless_labels_get_a_chance_score_and_no_confidence():
    cells = shape_cells(120, classes=["interphase"])
    cells = replace(cells, labels=np.random.default_rng(0).choice(["a", "b", "c"], 120).tolist())
    bundle = train(cells, replace(QUICK, candidates=("invariant",))).bundle
    assert bundle.classifier.entry.card.balanced_accuracy < 0.48
    unseen = shape_cells(50, seed=1, classes=["interphase"]).vignettes
    assert bundle.classify(unseen).max(axis=1).mean() < 0.5


def test_interphase_or_the_named_class_is_expected_in_a_live_field():
    assert train(shape_cells(), QUICK).bundle.classifier.entry.field_shares == pytest.approx(
        (0.85, 0.075, 0.075)
    )
    named = replace(QUICK, common_class="Speck", common_share=0.5)
    assert train(shape_cells(), named).bundle.classifier.entry.field_shares == (0.25, 0.25, 0.5)
    with pytest.raises(CellcueError, match="Did you mean 'speck'"):
        train(shape_cells(), replace(QUICK, common_class="spek"))


def test_a_class_of_one_cell_is_learnt_but_not_scored():
    training = train(shape_cells().take(np.arange(25)), QUICK)
    assert training.bundle.classifier.entry.card.recalls == (1, 1, None)
    assert "'speck' is tiny" in training.warnings[0] and "leaves out speck" in training.warnings[1]


def test_one_group_falls_back_to_single_cells_and_says_so():
    training = train(replace(shape_cells(), groups=["movie"] * 36), QUICK)
    assert "single cells" in training.bundle.classifier.entry.card.validation
    assert sum("one group only" in warning for warning in training.warnings) == 3


@pytest.mark.parametrize(
    ("rows", "message"), [([0, 1], "2 to 256 classes"), ([0, 1, 12], "label more")]
)
def test_too_few_labels_are_refused(rows, message):
    with pytest.raises(CellcueError, match=message):
        train(shape_cells().take(np.array(rows)), QUICK)


def test_an_export_that_differs_from_the_model_is_refused():
    class Misexported(DenseHead):
        def add_to(self, graph, features):
            return graph.add("Neg", super().add_to(graph, features))

    head = Misexported([(np.eye(18, 2), np.array([0.0, 3.0]))])
    model = export.TrainedModel(("Ring Profile",), head, [], np.ones(1))
    fields = {"name": "x", "classes": ("a", "b"), "diameter_px": 24, "field_shares": (0.5, 0.5)}
    with pytest.raises(CellcueError, match="nothing was written"):
        export.export_bundle(model, shape_cells().vignettes, **fields)


def test_roles_are_set_at_training():
    cells = shape_cells()
    asked = replace(QUICK, roles={cells.classes[1].upper(): "dying"})
    assert train(cells, asked).bundle.roles.by_class == {cells.classes[1]: "dying"}
    with pytest.raises(CellcueError, match="no class 'nothing'"):
        train(cells, replace(QUICK, roles={"nothing": "dying"}))
