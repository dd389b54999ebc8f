import io
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cellcue.bundle import archive, load_bundle
from cellcue.bundle.loading import bundle_bytes, parse_bundle
from cellcue.bundle.self_check import FEATURES
from cellcue.core.limits import MAX_BUNDLE_BYTES
from cellcue.errors import CellcueError
from tests.bundle.fuzzing import damaged, outcome, small_bundle, with_manifest


@pytest.fixture(scope="module")
def small():
    return small_bundle()


def test_a_bundle_is_read_back_from_its_file(small, tmp_path):
    (tmp_path / "small.cue").write_bytes(bundle_bytes(small))
    loaded = load_bundle(tmp_path / "small.cue")
    assert (loaded.manifest, loaded.sha256) == (small.manifest, small.sha256)


def test_a_missing_bundle_names_the_shipped_one(tmp_path):
    with pytest.raises(CellcueError, match=r"hela_h2b does not exist.*hela-h2b"):
        load_bundle("hela_h2b")
    with pytest.raises(CellcueError, match="is not a file"):
        load_bundle(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format=3, new_key=1), "another cellcue.*format 3.*upgrade"),
        (lambda m: m["groups"][0].update(version=99), "version 99 of the group 'Cell Brightness'"),
        (lambda m: m["groups"][0].update(name="Quantum Texture"), "Quantum Texture.*upgrade"),
        (lambda m: m.update(temperature=9.0), "self-check fails: the classifier"),
        (lambda m: m.update(classes=["a", "b", "a"]), "listed twice"),
        (lambda m: m.update(name="\x1b[2J"), "damaged.*name"),
    ],
)
def test_a_bundle_that_would_give_other_answers_is_refused(small, change, message):
    with pytest.raises(CellcueError, match=message):
        parse_bundle(with_manifest(small, change), "small.cue")


def test_the_self_check_allows_rounding_but_not_other_features(small):
    def scaled(factor):
        features = np.frombuffer(small.members[FEATURES], "<f4") * np.float32(factor)
        return archive.pack(small.members | {FEATURES: features.tobytes()})

    assert parse_bundle(scaled(1 + 1e-5), "small.cue").name == "small"
    with pytest.raises(CellcueError, match="group 'Cell Brightness' gives other values"):
        parse_bundle(scaled(1.05), "small.cue")


def test_a_file_that_would_unpack_beyond_the_limit_is_refused_unread():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as packed:
        packed.writestr(archive.CLASSIFIER, b"")
        packed.infolist()[0].file_size = MAX_BUNDLE_BYTES + 1
    with pytest.raises(CellcueError, match="unpacks to more than 256 MB"):
        parse_bundle(buffer.getvalue(), "large.cue")


@given(st.binary(max_size=200))
def test_arbitrary_bytes_are_refused(content):
    assert outcome(content) == outcome(archive.pack({archive.MANIFEST: content})) == "refused"


@settings(max_examples=300)
@given(st.integers(0, 2**32))
def test_a_damaged_bundle_is_refused_or_works(small, seed):
    assert outcome(damaged(small, seed)) in ("refused", "works")
