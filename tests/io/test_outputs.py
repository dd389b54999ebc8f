"""A command removes or replaces only what an earlier run of it recorded as its own."""

import json

import pytest

from cellcue.bundle.loading import bundle_path
from cellcue.errors import CellcueError
from cellcue.io.outputs import BUNDLE_START, ResultsFolder, check_output_file

NAMES = ("page.html", "table.csv", "sometimes.csv")
PAGE = "<!doctype html><title>Plate · cellcue</title>"
FIRST = {"page.html": PAGE, "table.csv": "1", "sometimes.csv": "1", "masks/a/0.tif": "1"}
SECOND = {"page.html": PAGE, "table.csv": "2"}


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def run(out, files, command="count", **options):
    with ResultsFolder(out, command, NAMES, **options).writing() as folder:
        put(folder, files)


def visible(out):
    files = (path for path in out.rglob("[!.]*") if path.is_file())
    return {path.relative_to(out).as_posix(): path.read_text("utf-8") for path in files}


def test_a_second_run_leaves_nothing_of_the_first_and_all_of_the_users(tmp_path):
    run(tmp_path, FIRST)
    put(tmp_path, {"notes.txt": "mine"})
    with pytest.raises(CellcueError, match="--overwrite"):
        run(tmp_path, SECOND, overwrite=False)
    run(tmp_path, SECOND)
    assert visible(tmp_path) == SECOND | {"notes.txt": "mine"}
    assert not (tmp_path / "masks").exists()


@pytest.mark.parametrize("name", ["table.csv", "sometimes.csv"])
def test_a_changed_table_is_neither_replaced_nor_left_among_new_results(tmp_path, name):
    run(tmp_path, FIRST)
    put(tmp_path, {name: "9"})
    with pytest.raises(CellcueError, match=f"changed since.*{name}"):
        run(tmp_path, SECOND)
    assert visible(tmp_path) == FIRST | {name: "9"}


def test_a_file_that_appears_during_the_work_is_safe_too(tmp_path):
    writing = ResultsFolder(tmp_path, "count", NAMES).writing()
    with pytest.raises(CellcueError, match="not its own"), writing as folder:
        put(folder, SECOND)
        put(tmp_path, {"table.csv": "mine"})
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


def test_results_without_a_record_are_set_aside_where_they_are_in_the_way(tmp_path):
    put(tmp_path, FIRST | {"earlier-results/table.csv": "0"})
    run(tmp_path, SECOND)
    aside = {f"earlier-results-2/{name}": FIRST[name] for name in NAMES}
    kept = {"masks/a/0.tif": "1", "earlier-results/table.csv": "0"}
    assert visible(tmp_path) == SECOND | aside | kept


def test_files_that_only_share_the_names_are_not_taken_for_results(tmp_path):
    put(tmp_path, dict.fromkeys(NAMES, "mine"))
    with pytest.raises(CellcueError, match="not its own"):
        run(tmp_path, SECOND)


@pytest.mark.parametrize("source", ["table.csv", "masks/a", "masks"])
def test_an_input_is_never_replaced(tmp_path, source):
    run(tmp_path, FIRST, inputs=[tmp_path])
    with pytest.raises(CellcueError, match="among the results"):
        run(tmp_path, SECOND, inputs=[tmp_path / source])


def test_a_record_reaches_nothing_outside_its_folder_and_a_newer_one_is_refused(tmp_path):
    out = tmp_path / "out"
    run(out, FIRST)
    put(tmp_path, {"same.csv": "1"})
    path = out / ".count-files.json"
    record = json.loads(path.read_text())
    for name in ("../same.csv", str(tmp_path / "same.csv")):
        record["sha256"][name] = record["sha256"]["table.csv"]
    path.write_text(json.dumps(record))
    run(out, SECOND)
    assert (tmp_path / "same.csv").exists()
    path.write_text('{"version": 2}')
    with pytest.raises(CellcueError, match="newer cellcue"):
        run(out, SECOND)


def test_a_named_file_replaces_only_its_own_kind_and_no_input(tmp_path):
    put(tmp_path, {"old.csv": "path,label\n", "notes.csv": "day,dose\n", "empty.csv": ""})
    for name in ("old.csv", "empty.csv", "new/new.csv"):
        check_output_file(tmp_path / name, b"path,label")
    check_output_file(bundle_path(None), BUNDLE_START)
    with pytest.raises(CellcueError, match="not what this command writes"):
        check_output_file(tmp_path / "notes.csv", b"path,label")
    with pytest.raises(CellcueError, match="one of the inputs"):
        check_output_file(tmp_path / "old.csv", b"path,label", [tmp_path / "./old.csv"])
    with pytest.raises(CellcueError, match="is a file"):
        check_output_file(tmp_path / "old.csv/new.csv", b"path,label")
