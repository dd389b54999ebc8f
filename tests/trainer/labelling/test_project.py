import contextlib
import sqlite3

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellcue.errors import CellcueError
from cellcue_trainer.labelling import database
from cellcue_trainer.labelling.project import MAX_CLASSES, Project, is_project
from cellcue_trainer.labelling.records import Origin, Place

ORIGIN = Origin("movie.tif", "A1", 0, "A1", 1.0, True, 1)


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path / "cells.labels", create=True) as project:
        yield project


def mark(project, x_px, class_id, tab="one"):
    place = Place("digest", x_px, 0.0)
    project.keep_point(place, ORIGIN, np.full((1, 4, 4), x_px))
    project.mark(place, class_id, "learn", tab)
    return place


def standing(project):
    return [(mark.place.x_px, mark.class_id) for mark in project.marks()]


def test_undo_takes_back_only_this_tabs_answer_and_restores_the_one_before(project):
    a, b = project.add_class("a"), project.add_class("b")
    first = mark(project, 1, a)
    mark(project, 1, b)
    mark(project, 2, b, tab="two")
    assert standing(project) == [(1, b), (2, b)]
    assert project.undo("one") == first
    assert standing(project) == [(1, a), (2, b)]
    assert project.undo("one") == first
    assert project.undo("one") is None
    assert standing(project) == [(2, b)]


def test_a_merge_keeps_keys_takes_late_answers_and_can_be_undone(project):
    a, b, c = map(project.add_class, "abc")
    mark(project, 1, a)
    project.merge_class(a, b)
    project.merge_class(b, c)
    mark(project, 2, b, tab="a tab that has not heard")
    assert standing(project) == [(1, c), (2, c)]
    assert [(known.name, known.slot) for known in project.classes()] == [("c", 2)]
    with pytest.raises(CellcueError, match="has been merged"):
        project.merge_class(c, a)
    project.split_class(b)
    project.split_class(a)
    assert standing(project) == [(1, a), (2, b)]


@pytest.mark.parametrize("name", ["", "  ", "x" * 61, "a\0b", " META  phase"])
def test_a_class_name_is_printable_and_unlike_the_others(project, name):
    project.add_class("Meta phase")
    with pytest.raises(CellcueError, match="class"):
        project.add_class(name)


def test_any_printable_name_is_kept_as_text(project):
    class_id = project.add_class("first")

    @given(st.text("aé'\";-%<>=µ", min_size=1, max_size=60))
    def check(name):
        project.rename_class(class_id, name)
        assert [known.name for known in project.classes()] == [name]

    check()


def test_classes_have_a_limit(project):
    with project.transaction(write=True):
        for number in range(MAX_CLASSES):
            project.add_class(str(number))
    with pytest.raises(CellcueError, match="at most"):
        project.add_class("one more")


def test_a_second_connection_sees_each_answer_at_once(project):
    with Project(project.path) as other:
        place = mark(project, 3, None)
        assert standing(other) == [(3, None)]
        assert (other.vignette(place) == 3).all()


def test_confirming_a_merged_label_leaves_it_to_be_split_off(project):
    a, b = map(project.add_class, "ab")
    mark(project, 1, a)
    project.merge_class(a, b)
    mark(project, 1, None)
    mark(project, 1, b)
    project.split_class(a)
    assert standing(project) == [(1, a)]


def test_a_class_is_found_by_the_name_it_had_before_a_renaming_or_a_merge(project):
    a, b, c = map(project.class_named, "abc")
    project.rename_class(a, "first")
    project.merge_class(b, c)
    assert list(map(project.class_named, "Abc")) == [a, c, c]
    assert [known.name for known in project.classes()] == ["first", "c"]


@pytest.mark.parametrize("version", range(1, database.VERSION))
def test_an_older_project_is_read_as_it_is_and_upgraded_to_be_written(
    tmp_path, monkeypatch, version
):
    path = tmp_path / "old.labels"
    with monkeypatch.context() as patch:
        patch.setattr(database, "VERSION", version)
        with Project(path, create=True) as old:
            mark(old, 1, old.add_class("a"))
    before = path.read_bytes()
    with Project(path) as reader:
        assert standing(reader) == [(1, 1)]
        with pytest.raises(CellcueError, match="readonly"):
            reader.add_class("b")
    assert path.read_bytes() == before
    with Project(path, create=True) as writer:
        writer.rename_class(1, "b")
    with Project(path) as reader:
        assert (standing(reader), reader.class_named("a")) == ([(1, 1)], 1)


def test_a_newer_project_is_refused(project):
    with contextlib.closing(sqlite3.connect(project.path)) as raw:
        raw.execute("PRAGMA user_version = 99")
    with pytest.raises(CellcueError, match=r"version 99.*update cellcue"):
        Project(project.path)


def test_another_programs_database_is_left_alone(tmp_path):
    path = tmp_path / "other.db"
    with contextlib.closing(sqlite3.connect(path)) as raw:
        raw.execute("CREATE TABLE results (x)")
    before = path.read_bytes()
    with pytest.raises(CellcueError, match="not a label project"):
        Project(path, create=True)
    assert path.read_bytes() == before
    assert not any(map(is_project, (path, tmp_path, tmp_path / "missing")))


def test_a_truncated_project_gives_a_message(project, tmp_path):
    (tmp_path / "cut.labels").write_bytes(project.path.read_bytes()[:5000])
    with pytest.raises(CellcueError, match="whole"), Project(tmp_path / "cut.labels") as cut:
        cut.marks()
