import shutil

import numpy as np
import pytest
import tifffile

from cellcue.errors import CellcueError
from cellcue.io.readers.options import ReadOptions
from cellcue_trainer.label_sources import load_cells
from cellcue_trainer.labelling.export import export_labels, labelled_cells
from cellcue_trainer.labelling.knowledge import Knowledge
from cellcue_trainer.labelling.modes import Mode
from cellcue_trainer.labelling.opening import open_pool
from cellcue_trainer.labelling.points import import_labels
from cellcue_trainer.labelling.project import Project
from cellcue_trainer.labelling.session import Session
from cellcue_trainer.labelling.sources import SourceSettings
from tests.trainer.labelling.specimen import simulated, simulated_vignettes, true_class

LEARN = Mode()
NUCLEAR = SourceSettings(24.0, ReadOptions(channels=("1",)))


def label_some(project_path, paths, count=6, settings=NUCLEAR):
    """Returns the places labelled, which alternate between two classes."""
    places = []
    with open_pool(project_path, paths, settings) as (project, pool), Session(project, pool) as run:
        classes = project.class_named("a"), project.class_named("=b")
        cell = run.current("tab", LEARN)
        while cell and len(places) < count:
            places.append(cell["place"])
            cell = run.answer("tab", LEARN, cell["place"], "learn", classes[len(places) % 2])
    return places


def closed_count(project, pool):
    return np.count_nonzero(~Knowledge(project, pool, 0).snapshot().situation.is_open)


@pytest.fixture
def labels(movie):
    path = movie.with_name("cells.labels")
    label_some(path, [movie])
    return path


@pytest.fixture
def folder(tmp_path):
    for number, (vignette, phase) in enumerate(simulated_vignettes(30)):
        (tmp_path / "crops" / phase).mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(tmp_path / "crops" / phase / f"{number}.tif", vignette)
    return tmp_path / "crops"


def test_a_project_moves_with_its_folder_and_remembers_its_settings(labels, tmp_path):
    moved = shutil.move(labels.parent, tmp_path / "elsewhere") / labels.name
    with open_pool(moved, []) as (project, pool):
        assert closed_count(project, pool) == 6
        assert pool.sources[0].description.endswith("nuclei of 24 px")


def test_a_renamed_movie_is_known_by_its_pixels(labels, movie, tmp_path):
    renamed = movie.rename(tmp_path / "day 2.tif")
    with pytest.raises(CellcueError, match="If it has moved"), open_pool(labels, []):
        pass
    assert len(labelled_cells(labels).images) == 6
    with open_pool(labels, [renamed], NUCLEAR) as (project, pool):
        assert closed_count(project, pool) == 6
        assert {mark.origin.source for mark in project.marks()} == {"../day 2.tif"}
        assert ([path for path, _ in project.sources()], pool.faults) == ([renamed], [])


@pytest.mark.parametrize("is_diameter_stored", [True, False])
def test_another_day_is_added_and_read_as_the_first_is(movie, is_diameter_stored):
    labels, day2 = movie.with_name("p.labels"), movie.with_name("day2.tif")
    larger = simulated()[0][:2, :, :200, :200].repeat(2, axis=2).repeat(2, axis=3)
    tifffile.imwrite(day2, larger, imagej=True, metadata={"axes": "TCYX"})
    label_some(labels, [movie], 1, SourceSettings(None, NUCLEAR.read_options))
    if not is_diameter_stored:
        with Project(labels) as project:
            ((_, settings),) = project.sources()
            project.remember_sources([(movie, settings | {"diameter_px": None})])
    with open_pool(labels, [day2]) as (_, pool):
        assert "the project's, but these look like" in pool.sources[1].description
    with open_pool(labels, []) as (project, pool):
        assert [source.path for source in pool.sources] == [movie, day2]
        assert {source.step_px for source in pool.sources} == {project.marks()[0].origin.step_px}

    day2.unlink()
    with open_pool(labels, []) as (project, pool):
        assert ["day2.tif does not exist" in fault for fault in pool.faults] == [True]
        assert len(project.sources()) == 2
    with open_pool(labels, [], forget=[day2]) as (project, pool):
        assert (len(project.sources()), pool.faults) == (1, [])


def test_an_answer_does_not_replace_a_label_that_its_tab_has_not_seen(opened):
    project, pool = opened
    session, place = Session(project, pool), pool.place(0)
    a, b = map(project.add_class, "ab")
    session.answer("one", LEARN, place, "picked", a)
    shown = session.answer("two", LEARN, place, "picked", b)
    assert (shown["reason"], shown["class_id"], project.mark_at(place).class_id) == (
        "contested",
        a,
        a,
    )
    session.answer("two", LEARN, place, "contested", b, seen_id=a)
    assert project.mark_at(place).class_id == b


def test_more_like_a_merged_class_looks_for_the_class_that_took_it_in(opened):
    project, pool = opened
    session = Session(project, pool, seed=0)
    a, b = map(project.add_class, "ab")
    plates = [place for place in map(pool.place, range(len(pool))) if true_class(pool, place) == 1]
    for place in plates[:3]:
        session.answer("one", LEARN, place, "picked", a)
    project.merge_class(a, b)
    for tab in "uvwxy":
        cell = session.current(tab, Mode("like", a))
        assert (cell["sought_id"], true_class(pool, cell["place"])) == (b, 1)


def test_other_pixels_under_the_same_name_inherit_no_labels(labels, movie):
    before = labelled_cells(labels).images
    tifffile.imwrite(movie, simulated()[0] + 1, imagej=True, metadata={"axes": "TCYX"})
    with open_pool(labels, [movie], SourceSettings(30.0)) as (project, pool):
        assert closed_count(project, pool) == 0
        cell = Session(project, pool).revisit("tab", LEARN, project.marks()[0].place)
    assert "not open" in cell["caption"]
    assert np.array_equal(labelled_cells(labels).images, before)


@pytest.mark.parametrize("max_cells", [1, 1000])
def test_new_settings_keep_the_labels_and_cut_their_cells_again(labels, movie, max_cells):
    settings = SourceSettings(30.0, ReadOptions(channels=("1", "2")))
    with open_pool(labels, [movie], settings, max_cells) as (project, pool):
        assert [mark.origin.step_px for mark in project.marks()] == [pool.sources[0].step_px] * 6
        assert max_cells == 1 or closed_count(project, pool) >= 5
    assert {image.shape for image in labelled_cells(labels).images} == {(2, 64, 64)}


def test_cells_with_other_channels_are_refused(labels, folder, movie):
    label_some(labels, [movie], 0, SourceSettings(24.0, ReadOptions(channels=("1", "2"))))
    with pytest.raises(CellcueError, match="images have 2"), open_pool(labels, [folder]):
        pass


def test_the_cache_is_used_when_whole_and_remade_when_damaged(labels):
    cache = labels.with_name("cells.labels.cache")
    made_ns = cache.stat().st_mtime_ns
    with open_pool(labels, []) as (_, cached):
        assert cache.stat().st_mtime_ns == made_ns
    cache.write_bytes(cache.read_bytes()[:999])
    with open_pool(labels, []) as (_, remade):
        assert np.array_equal(remade.points, cached.points)
        assert remade.images == cached.images
    assert cache.stat().st_size > 999
    cache.write_text("notes")
    with open_pool(labels, []):
        assert cache.read_text() == "notes"


def test_a_folder_is_labelled_to_its_end_without_repeats_or_damaged_files(folder, tmp_path):
    (folder / "broken.tif").write_bytes(b"II*\0")
    shutil.copy(next(folder.glob("*/0.tif")), folder / "copy.tif")
    places = label_some(tmp_path / "crops.labels", [folder], 99, SourceSettings())
    assert len(places) == len(set(places)) == 30
    with open_pool(tmp_path / "crops.labels", []) as (_, pool):
        assert ["broken.tif" in fault for fault in pool.faults] == [True]


def test_a_slip_among_imported_labels_is_doubted_once(folder, tmp_path):
    slip = next((folder / "metaphase").iterdir())
    slip.rename(folder / "interphase" / slip.name)
    doubts = Mode("doubted")
    with open_pool(tmp_path / "crops.labels", [folder]) as (project, pool):
        assert (import_labels(project, pool), import_labels(project, pool)) == (30, 0)
        session, captions = Session(project, pool), []
        cell = session.current("tab", doubts)
        while cell:
            captions.append(cell["caption"])
            cell = session.answer("tab", doubts, cell["place"], "doubted", None)
        assert all(mark.class_id for mark in project.marks())
    assert captions.count(f"interphase/{slip.name}") == 1
    assert len(captions) < 8


@pytest.mark.parametrize("with_vignettes", [False, True])
def test_train_reads_an_export_as_it_reads_the_project(labels, tmp_path, with_vignettes):
    out = tmp_path / "out" / "labels.csv"
    assert export_labels(labels, out, with_vignettes) == 6
    assert "'=b" in out.read_text()
    direct, exported = (
        load_cells([labels]),
        load_cells([out], diameter_px=24.0, read_options=NUCLEAR.read_options),
    )
    assert sorted(direct.labels) == sorted(exported.labels) == ["=b"] * 3 + ["a"] * 3
    assert sorted(map(bytes, direct.vignettes)) == sorted(map(bytes, exported.vignettes))


def test_an_edited_export_of_vignettes_trains_with_the_projects_pixels(folder, tmp_path):
    labels, out = tmp_path / "crops.labels", tmp_path / "out" / "labels.csv"
    label_some(labels, [folder], 6, SourceSettings())
    export_labels(labels, out)
    out.write_text(out.read_text().replace(",a,", ",c,"))
    exported = load_cells([out])
    assert sorted(exported.labels) == ["=b"] * 3 + ["c"] * 3
    assert np.array_equal(exported.vignettes, load_cells([labels]).vignettes)


def test_an_export_replaces_only_an_earlier_export(labels, tmp_path):
    with pytest.raises(CellcueError, match="one of the inputs"):
        export_labels(labels, labels)
    (tmp_path / "mine.csv").write_text("path,label,group\r\nday1/a.tif,a,1\r\n")
    with pytest.raises(CellcueError, match="not what this command writes"):
        export_labels(labels, tmp_path / "mine.csv", with_vignettes=True)
    for _ in range(2):
        export_labels(labels, tmp_path / "new.csv", with_vignettes=True)
    (tmp_path / "new-vignettes/00002.tif").write_bytes(b"retouched")
    with pytest.raises(CellcueError, match="changed since"):
        export_labels(labels, tmp_path / "new.csv", with_vignettes=True)


def test_an_empty_movie_gives_a_message_and_no_project(tmp_path):
    tifffile.imwrite(tmp_path / "dark.tif", np.zeros((2, 300, 300), np.uint16))
    opening = open_pool(tmp_path / "cells.labels", [tmp_path / "dark.tif"])
    with pytest.raises(CellcueError, match="no nuclei found"), opening:
        pass
    assert not (tmp_path / "cells.labels").exists()
