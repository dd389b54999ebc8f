"""A project's labels as points in the pool's space."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cellcue_trainer.labelling.active.features import describe
from cellcue_trainer.labelling.active.situation import Situation
from cellcue_trainer.labelling.pool import Pool
from cellcue_trainer.labelling.project import Project
from cellcue_trainer.labelling.records import Mark, Place

_VIGNETTES_A_BATCH = 256


@dataclass(frozen=True, eq=False)
class Snapshot:
    """`marks` are the labels, one for each row of `situation.known`."""

    marks: list[Mark]
    situation: Situation

    def first(self, count: int | None = None) -> tuple[np.ndarray, ...]:
        """The points, labels and groups of the first labels, and the pool."""
        groups = np.array([mark.origin.group for mark in self.marks[:count]])
        known, labels = self.situation.known, self.situation.labels
        return known[:count], labels[:count], groups, self.situation.pool


class Knowledge:
    """Reads the project afresh each time, so another process's labels count too.

    One thread at a time may use it.
    """

    def __init__(self, project: Project, pool: Pool, seed: int | None) -> None:
        self._project = project
        self._pool = pool
        self._random = np.random.default_rng(seed)
        self._described: dict[Place, tuple[np.ndarray, int | None]] = {}

    def snapshot(self, on_screen: Iterable[Place] = ()) -> Snapshot:
        pool, marks = self._pool, self._project.marks()
        self._describe([mark.place for mark in marks if mark.place not in self._described])
        points = np.array([self._described[mark.place][0] for mark in marks], np.float32)
        points = points.reshape(-1, pool.points.shape[1])
        is_label = np.array([mark.class_id is not None for mark in marks], bool)
        labelled = [mark for mark in marks if mark.class_id is not None]

        shown_rows = [row for row in map(pool.row_near, on_screen) if row is not None]
        answered_rows = (self._described[mark.place][1] for mark in marks)
        is_open = np.ones(len(pool), bool)
        is_open[shown_rows + [row for row in answered_rows if row is not None]] = False
        passed = np.vstack([points[~is_label], pool.points[shown_rows]])
        labels = np.array([mark.class_id for mark in labelled], np.intp)
        situation = Situation(pool.points, is_open, points[is_label], labels, passed, self._random)
        return Snapshot(labelled, situation)

    def _describe(self, places: list[Place]) -> None:
        for start in range(0, len(places), _VIGNETTES_A_BATCH):
            batch = places[start : start + _VIGNETTES_A_BATCH]
            vignettes = np.array([self._project.vignette(place) for place in batch])
            for place, point in zip(
                batch, self._pool.space.embed(describe(vignettes)), strict=True
            ):
                self._described[place] = point, self._pool.row_near(place)
