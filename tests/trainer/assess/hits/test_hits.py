import numpy as np
import pytest
from typer.testing import CliRunner

from cellcue.errors import CellcueError
from cellcue.io.tables import write_table
from cellcue_trainer.assess.hits.plate_map import SAMPLE, Well, locate, read_plate_map
from cellcue_trainer.assess.hits.scores import robust_z_scores, z_prime
from cellcue_trainer.cli.hits import app
from tests.replay.support import rows

WELLS = [f"{row}{column:02}" for row in "ABCDEFGH" for column in range(1, 13)]
CLASSES = ("interphase", "metaphase", "apoptosis")
PLANTED = {"C05": (0.6, 0.39, 0.01), "F09": (0.8, 0.03, 0.17)}


def write_screen(folder, seed=0, planted=PLANTED):
    """Negative controls in column 1, positive in 12, and hardly a cell in H06."""
    random = np.random.default_rng(seed)
    counts, lines = [], ["Plate 7, Monday", "", "Well;Compound;Type"]
    for well in WELLS:
        role = {"01": "Negative control", "12": "POS"}.get(well[1:], "")
        shares = (0.5, 0.49, 0.01) if role == "POS" else planted.get(well, (0.96, 0.03, 0.01))
        for site in (1, 2):
            nuclei = random.multinomial(3 if well == "H06" else 150, shares)
            counts += [(f"{well}_s{site}", *pair, 1) for pair in zip(CLASSES, nuclei, strict=True)]
        lines.append(f"{well[0].lower()}{int(well[1:])};=<i>drug {well};{role}")
    write_table(folder / "classes.csv", ("position", "label", "nuclei", "frames"), counts)
    (folder / "map.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")


def hits(folder, *options):
    arguments = [folder, folder / "map.csv", "--out", folder / "hits", *options]
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return rows(folder / "hits/hits.csv")


def test_planted_wells_are_ranked_and_drawn(tmp_path, page):
    write_screen(tmp_path)
    found = {row["well"]: (row["label"], row["treatment"]) for row in hits(tmp_path)}
    assert found == {"c5": ("metaphase", "'=<i>drug C05"), "f9": ("apoptosis", "'=<i>drug F09")}
    quality = {row["label"]: row["z_prime"] for row in rows(tmp_path / "hits/z_prime.csv")}
    assert float(quality["metaphase"]) > 0.5
    assert {
        row["robust_z"] for row in rows(tmp_path / "hits/wells.csv") if row["well"] == "h6"
    } == {""}
    page.goto((tmp_path / "hits/hits.html").as_uri())
    assert "=<i>drug C05" in page.inner_text("#hits") and "h6" in page.inner_text(".notice")
    assert page.locator("circle").count() == 3 * 96
    assert page.locator("circle[stroke='#000']").count() == 4
    assert page.get_attribute("#hits a >> nth=0", "href") == "../positions/F09_s1.html"
    with pytest.raises(CellcueError, match="--overwrite"):
        hits(tmp_path)
    assert [row["well"] for row in hits(tmp_path, "--overwrite", "--class", "Apoptosis")] == ["f9"]


def test_plates_without_an_effect_rarely_have_a_hit(tmp_path):
    false_hits = 0
    for seed in range(10):
        write_screen(tmp_path, seed, planted={})
        false_hits += len(hits(tmp_path, "--overwrite"))
    assert false_hits <= 1


def test_the_statistics_follow_their_definitions():
    negative = np.array([True, True, True, False])
    scores = robust_z_scores(np.array([0.01, 0.02, 0.04, 0.10]), negative, noise=1)
    assert scores[3] == pytest.approx(0.08 / (1.4826 * 0.01), rel=1e-4)
    assert robust_z_scores(np.array([0, 0, 0, 0.2]), negative, noise=0.01)[3] == 20
    assert z_prime(np.array([9, 10, 11]), np.array([0.5, 1, 1.5])) == pytest.approx(1 - 3 * 1.5 / 9)


def write_wells(folder, counts_by_well, classes=CLASSES):
    """The first three are the negative controls."""
    table = [
        (w, *pair, 1)
        for w, own in counts_by_well.items()
        for pair in zip(classes, own, strict=True)
    ]
    write_table(folder / "classes.csv", ("position", "label", "nuclei", "frames"), table)
    roles = [(well, "negative" if k < 3 else "") for k, well in enumerate(counts_by_well)]
    write_table(folder / "map.csv", ("well", "role"), roles)


def test_the_controls_say_what_is_normal_even_if_most_wells_are_arrested(tmp_path):
    counts = [(190 + k, 8 - k, 2) for k in range(3)] + [(60 + k, 138 - k, 2) for k in range(5)]
    write_wells(tmp_path, dict(zip(WELLS, counts, strict=False)))
    assert [row["label"] for row in hits(tmp_path)] == ["metaphase"] * 5
    assert "../report.html#position-4" in (tmp_path / "hits/hits.html").read_text("utf-8")


def test_abnormal_cells_that_are_spread_over_classes_make_a_hit(tmp_path):
    controls = [(188, 1, 2, 3, 1, 2, 3), (186, 3, 1, 2, 4, 3, 1), (190, 2, 3, 1, 2, 1, 1)]
    counts = [*controls, (164, 6, 6, 6, 6, 6, 6), controls[0]]
    write_wells(tmp_path, dict(zip(WELLS, counts, strict=False)), ["interphase", *"abcdef"])
    assert [(row["well"], row["label"]) for row in hits(tmp_path)] == [("A04", "interphase")]


def test_a_plate_whose_samples_are_all_too_sparse_is_not_called_quiet(tmp_path):
    write_wells(tmp_path, dict(zip(WELLS, [(90, 5, 5)] * 3 + [(1, 3, 2)], strict=False)))
    assert hits(tmp_path) == []
    page = (tmp_path / "hits/hits.html").read_text("utf-8")
    assert "No sample well could be scored" in page and "No well stands out" not in page


def write_measures(folder, seed=0):
    """Mitoses take 45 min, but 90 in C05; in F09 most outlast the movie. D04 is brighter."""
    random, divisions, medians = np.random.default_rng(seed), [], []
    for well in WELLS:
        for cell in range(2 if well == "B02" else 25):
            seconds = 300 * round(random.normal(18 if well == "C05" else 9, 1.5))
            is_arrested = well == "F09" and cell > 4
            divisions.append((f"{well}_s1", None, *((20_000, 1) if is_arrested else (seconds, 0))))
        level = random.normal(200 if well == "D04" else 100, 5)
        medians += [(f"{well}_s{site}", "mean_geminin", 150, level) for site in (1, 2)]
    columns = ("position", "birth_s", "least_duration_s", "duration_censored")
    write_table(folder / "divisions.csv", columns, divisions)
    write_table(folder / "measurements.csv", ("position", "measure", "nuclei", "median"), medians)


def test_durations_and_measurements_are_compared(tmp_path):
    write_screen(tmp_path)
    write_measures(tmp_path)
    found = hits(tmp_path, "--measure", "duration_s", "--measure", "Mean_Geminin")
    assert {(row["well"], row["label"], row["at_least"]): float(row["value"]) for row in found} == {
        ("f9", "duration_s", "1"): 20_000,
        ("c5", "duration_s", "0"): pytest.approx(5400, abs=300),
        ("d4", "mean_geminin", "0"): pytest.approx(200, abs=15),
    }
    page = (tmp_path / "hits/hits.html").read_text("utf-8")
    assert "at least 5.56 h" in page and "duration_s to score it in: b2" in page
    with pytest.raises(CellcueError, match="Did you mean 'mean_geminin'"):
        hits(tmp_path, "--overwrite", "--measure", "mean_gemini")


@pytest.mark.parametrize(
    "template", ["{well}", "p1_{well}_F1", "{well}-Site_0", "r02c{column:02}f01", "H2B {well}_2"]
)
def test_a_position_is_found_in_its_well(template):
    wells = [
        Well("", "", row, column, "", SAMPLE) for row in range(1, 17) for column in range(1, 25)
    ]
    names = [template.format(well=f"B{column:02}", column=column) for column in (3, 10, 11)]
    assert [(w.row, w.column) for w in locate(names, wells).values()] == [(2, 3), (2, 10), (2, 11)]


def test_two_plates_are_never_pooled(tmp_path):
    positions = ["plate1_A01", "plate10_A01"]
    (tmp_path / "m.csv").write_text("well\nA1\n")
    with pytest.raises(CellcueError, match="plate column"):
        locate(positions, read_plate_map(tmp_path / "m.csv", (), ()))
    (tmp_path / "m.csv").write_text("plate,well\nPlate 1,A1\nPlate 10,A1\n")
    located = locate(positions, read_plate_map(tmp_path / "m.csv", (), ()))
    assert [well.plate for well in located.values()] == ["Plate 1", "Plate 10"]


def test_a_position_column_names_what_the_microscope_numbered(tmp_path):
    (tmp_path / "m.csv").write_text("well,position,drug\nA2,W0002,DMSO\nB8,W0020,taxol\n")
    located = locate(["W0020_P001", "W0002_P001"], read_plate_map(tmp_path / "m.csv", ["dmso"], ()))
    assert [(w.name, w.role) for w in located.values()] == [("B8", "sample"), ("A2", "negative")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("well,role\nA1,control\n", "line 2: the role 'control' is unclear"),
        ("well\n17\n", "line 2: '17' is not a well"),
        ("well,role\nA1,neg\nA01,pos\n", "line 3: A01 is listed twice"),
        ("well\nA1\nA2\n", "0 negative controls.*--negative"),
        ("well\nP24\n", "No position"),
    ],
)
def test_a_faulty_map_is_explained(tmp_path, text, message):
    write_screen(tmp_path)
    (tmp_path / "map.csv").write_text(text)
    with pytest.raises(CellcueError, match=message):
        hits(tmp_path)
