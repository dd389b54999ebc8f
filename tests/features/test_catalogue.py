"""What must hold for every group of the table."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cellcue.errors import CellcueError
from cellcue.features import TABLE, extract, feature_names, find_groups
from cellcue.features.catalogue import GROUP_SETS, expand_sets
from cellcue.features.extractor import precursors_of


def nuclei(count, shape, seed=0):
    y, x = np.indices(shape) - np.reshape(shape, (2, 1, 1)) / 2
    random = np.random.default_rng(seed)
    radii = random.uniform(5, 14, (count, 1, 1))
    return random.poisson(20 + 300 * (np.hypot(x, 1.3 * y) < radii)).astype(np.uint16)


def degenerate(shape):
    y, x = np.indices(shape)
    disc = np.hypot(x - shape[1] // 2, y - shape[0] // 2) < 9
    return {
        "blank": 0 * x,
        "saturated": 0 * x + 65535,
        "two levels": 255 * disc,
        "hole": 255 * ~disc,
        "checkerboard": (x + y) % 2,
        "stripes": y % 2,
        "ramp": x,
        "hot corner": (x + y == 0) * 4095,
        "negative": -1 - disc,
        "peak of zero": disc - 1,
        "sum of zero": x - x.mean(),
        "tiny": disc * 1e-30,
        "subnormal": disc * 5e-324,
        "huge": disc * 1e12,
    }


def assert_finite(vignettes, **options):
    features = extract(vignettes, TABLE, **options)
    assert not list(np.array(feature_names(TABLE))[~np.isfinite(features).all(axis=0)])


@pytest.mark.parametrize("shape", [(64, 64), (71, 71), (32, 47)])
@pytest.mark.parametrize("kind", degenerate((32, 32)))
def test_finite_on_degenerate_vignettes(kind, shape):
    assert_finite(degenerate(shape)[kind][None])


@pytest.mark.parametrize("filled", [False, True])
def test_finite_on_empty_and_full_masks(filled):
    assert_finite(nuclei(1, (64, 64)), masks=np.full((1, 64, 64), filled))


@settings(max_examples=25)
@given(
    shape=st.tuples(st.integers(32, 90), st.integers(32, 90)),
    levels=st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=4),
    seed=st.integers(0, 99),
)
def test_finite_on_any_few_levels(shape, levels, seed):
    random = np.random.default_rng(seed)
    assert_finite(random.choice(levels, (1, *shape), p=random.dirichlet([0.3] * len(levels))))


@settings(max_examples=6)
@given(
    shape=st.sampled_from([(64, 64), (71, 71), (45, 80)]),
    chosen=st.lists(st.integers(0, 39), min_size=1, max_size=20),
    threads=st.integers(2, 4),
)
def test_values_depend_on_neither_batch_nor_threads(shape, chosen, threads):
    vignettes = nuclei(40, shape)
    together = extract(vignettes, TABLE, threads)
    np.testing.assert_array_equal(extract(vignettes[chosen], TABLE, 1), together[chosen])


def test_a_group_gives_the_same_values_alone_as_among_the_others():
    vignettes = nuclei(3, (64, 64))
    alone = np.hstack([extract(vignettes, [name]) for name in TABLE])
    np.testing.assert_array_equal(alone, extract(vignettes, TABLE))


def test_the_callers_pixels_are_left_unchanged():
    for dtype in (np.float32, np.float64):
        vignettes = nuclei(2, (64, 64)).astype(dtype)
        extract(vignettes, TABLE)
        np.testing.assert_array_equal(vignettes, nuclei(2, (64, 64)))


def test_names_are_unique():
    families = ("wndcharm", "invariant", "profiling")
    assert len(TABLE) == sum(len(GROUP_SETS[family]) for family in families)
    columns = feature_names(TABLE)
    assert len(set(columns)) == len(columns)
    precursors = [precursor.name for precursor, _ in precursors_of(find_groups(TABLE))]
    assert len(set(precursors)) == len(precursors)


def test_sets_expand_over_the_channels():
    names = expand_sets(["Edge Features ()@1", " Paper"], 2)
    assert (names[0], len(names)) == ("Edge Features () @1", 24)
    with pytest.raises(CellcueError, match="Did you mean 'paper'"):
        expand_sets(["papre"], 1)


def test_the_manual_lists_every_group():
    """One row stands for an algorithm on every transform, scale or compartment."""
    page = (Path(__file__).parents[2] / "docs/features.md").read_text(encoding="utf-8")
    for name, group in TABLE.items():
        algorithm = re.sub(r"^(Nucleus|Cytoplasm) (?!to )| \(.*", "", name)
        assert f"| `{algorithm}` | {group.size} |" in page


def test_only_the_groups_in_use_are_compiled():
    script = """
import gc, numba, numpy
from cellcue.features import extract
extract(numpy.ones((1, 32, 32)), ["Multiscale Histograms ()"])
for item in gc.get_objects():
    if type(item) is numba.core.registry.CPUDispatcher and item.signatures:
        print(item.py_func.__module__)
"""
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    compiled = {name.rpartition(".")[2] for name in modules if name.startswith("cellcue")}
    assert compiled - {"statistics"} == {"transforms", "histograms"}
