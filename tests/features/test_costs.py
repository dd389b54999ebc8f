import pytest

from cellcue.errors import CellcueError
from cellcue.features.costs import Costs, load_costs, measure_costs, save_costs

TAMURA, ZERNIKE = "Tamura Textures (Fourier ())", "Zernike Coefficients (Fourier ())"
COSTS = Costs(
    version=1,
    machine="test",
    side_px=64,
    precursor_us={"float64 image": 1, "image with range": 2, "Fourier ()": 20},
    group_us={TAMURA: 100, ZERNIKE: 300},
)


def test_shared_precursors_count_once_a_channel():
    assert COSTS.total_us([]) == 0
    assert COSTS.total_us([TAMURA]) == 123
    assert COSTS.total_us([TAMURA, ZERNIKE]) == 423
    assert COSTS.total_us([TAMURA, f"{ZERNIKE} @1"]) == 446


def test_a_group_that_was_not_measured_is_named():
    with pytest.raises(CellcueError, match="no entry for 'Edge Features"):
        COSTS.total_us(["Edge Features ()"])


def test_only_what_is_asked_for_is_measured():
    costs = measure_costs([TAMURA, f"{ZERNIKE} @1"], side_px=40)
    assert costs.group_us.keys() == COSTS.group_us.keys()
    assert costs.precursor_us.keys() == COSTS.precursor_us.keys()


def test_round_trip(tmp_path):
    save_costs(COSTS, tmp_path / "costs.json")
    assert load_costs(tmp_path / "costs.json") == COSTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 2}', "format version 2.*upgrade"),
        ("", "not a costs file"),
        ("[1]", "not a costs file"),
        (COSTS.model_dump_json().replace("300", "-3"), "Zernike.*greater than or equal to 0"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, text, cause):
    (tmp_path / "costs.json").write_text(text)
    with pytest.raises(CellcueError, match=cause):
        load_costs(tmp_path / "costs.json")
