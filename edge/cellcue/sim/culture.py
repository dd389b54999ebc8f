"""A dish of cells that crawl, push each other aside, divide and die."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from cellcue.sim import cycle
from cellcue.sim.cycle import CELL, HOUR_S, MINUTE_S, NUCLEUS_DIAMETER_UM

KARYOTYPES = 128

# Steps do not follow the camera, so one seed gives the same cells at every frame interval.
_STEP_S = 2 * MINUTE_S
_SPEED_UM_S = 0.07 / MINUTE_S
_PERSISTENCE_S = 40 * MINUTE_S
_JOINED_SISTERS_S = 15 * MINUTE_S
_CONFLUENT_AREA_UM2 = (1.9 * NUCLEUS_DIAMETER_UM) ** 2
_WALL_MARGIN_UM = 0.7 * NUCLEUS_DIAMETER_UM
_SETTLING_ROUNDS = 30
_NEVER_S = 1e15


@dataclass(frozen=True)
class Seeding:
    """What is put into a dish of `size_um` (width, height). `Specimen` explains the rest."""

    seed: int
    size_um: tuple[float, float]
    count: int
    dividing_share: float
    dividing_within_s: float
    dying_share: float
    phase_mix: Mapping[str, float]
    metaphase_s: float


class Culture:
    """The cells at any time from 0 on. Going forward is cheap; going back starts again from 0."""

    def __init__(self, seeding: Seeding) -> None:
        self._seeding = seeding
        self._size_um = np.array(seeding.size_um)
        self._capacity = max(self._size_um.prod() / _CONFLUENT_AREA_UM2, seeding.count, 2)
        self._start()

    def at(self, time_s: float) -> tuple[np.ndarray, np.ndarray]:
        """The cells present at `time_s`, and the `(N, 2)` places of their chromatin."""
        step, within = divmod(time_s / _STEP_S, 1.0)
        if step < self._step:
            self._start()
        while self._step < step:
            self._advance()
        present = (self._cells["born_s"] <= time_s) & (time_s < cycle.end_s(self._cells))
        cells = self._cells[present]
        anchor_um = cells["anchor_um"] * (1 - within) + cells["next_anchor_um"] * within
        return cells, anchor_um + cycle.travelled_um(cells, time_s)

    def _start(self) -> None:
        self._random = np.random.default_rng(self._seeding.seed)
        self._next_id = 1
        self._step = -1
        self._cells = self._founders()
        self._divide(-_NEVER_S, 0.0)
        self._cells = self._cells[cycle.end_s(self._cells) > 0]
        for _ in range(_SETTLING_ROUNDS):
            self._make_room(0.0)
        self._advance()

    def _advance(self) -> None:
        self._step += 1
        start_s, stop_s = self._step * _STEP_S, (self._step + 1) * _STEP_S
        if (gone := cycle.end_s(self._cells) <= start_s).any():
            self._cells = self._cells[~gone]
        cells = self._cells
        kept = np.exp(-_STEP_S / _PERSISTENCE_S)
        cells["velocity_um_s"] *= kept
        cells["velocity_um_s"] += self._random.normal(
            0, _SPEED_UM_S * np.sqrt(1 - kept**2), (len(cells), 2)
        )
        cells["anchor_um"] = cells["next_anchor_um"]
        self._make_room(stop_s, crawl_um=cells["velocity_um_s"] * _STEP_S)
        self._divide(start_s, stop_s)

    def _make_room(self, time_s: float, crawl_um: np.ndarray | float = 0.0) -> None:
        """Move every cell by `crawl_um`, and away from the walls and from cells that it touches."""
        cells = self._cells
        if not len(cells):
            return
        place_um = cells["next_anchor_um"] + cycle.travelled_um(cells, time_s) + crawl_um
        # Until cytokinesis, sisters are one body.
        joined = time_s - cells["born_s"] < _JOINED_SISTERS_S
        body = np.unique(np.where(joined, cells["parent"], cells["id"]), return_inverse=True)[1]
        move_um = crawl_um + _pushes_um(place_um, cycle.room_um(cells, time_s), body)
        margin_um = np.minimum(_WALL_MARGIN_UM, self._size_um / 2)
        move_um += np.clip(place_um, margin_um, self._size_um - margin_um) - place_um
        for axis in range(2):
            mean_um = np.bincount(body, move_um[:, axis]) / np.bincount(body)
            cells["next_anchor_um"][:, axis] += mean_um[body]

    def _divide(self, after_s: float, until_s: float) -> None:
        """Add the daughters of the cells whose anaphase starts within this span."""
        cells, random = self._cells, self._random
        due = ~cells["dies"] & (after_s < cells["fate_s"]) & (cells["fate_s"] <= until_s)
        if not due.any():
            return
        mothers = np.repeat(cells[due], 2)
        daughters = self._new_cells(len(mothers))
        for inherited in ("expression", "size", "karyotype", "anchor_um", "next_anchor_um"):
            daughters[inherited] = mothers[inherited]
        daughters["parent"] = mothers["id"]
        daughters["born_s"] = mothers["fate_s"]
        daughters["birth_angle"] = cycle.angle(mothers, mothers["fate_s"]) + np.pi / 2
        distance_um = cycle.SISTER_DISTANCE_UM * self._spread(due.sum(), 0.12)
        daughters["travel_um"] = np.outer(distance_um, [0.5, -0.5]).ravel()
        # In a confluent dish one sister dies for each that lives, so a run can last for ever.
        crowding = np.count_nonzero(~cells["dies"]) - self._capacity
        surplus = (crowding + np.arange(len(mothers)) // 2 >= 0) & (daughters["travel_um"] < 0)
        daughters["dies"] |= surplus
        life_s = np.where(
            surplus, random.uniform(2, 4, len(mothers)) * HOUR_S, daughters["cycle_s"]
        )
        self._schedule(daughters, daughters["born_s"] + life_s, self._phase_lengths_s(len(mothers)))
        self._cells = np.concatenate([cells, daughters])

    def _founders(self) -> np.ndarray:
        seeding, random = self._seeding, self._random
        count = seeding.count
        cells = self._new_cells(count)
        cells["expression"] = np.exp(np.clip(random.normal(-0.1, 0.55, count), -1.7, 1.0))
        cells["size"] = self._spread(count, 0.13)
        cells["karyotype"] = random.integers(KARYOTYPES, size=count)
        cells["birth_angle"] = random.uniform(0, 2 * np.pi, count)
        cells["next_anchor_um"] = _scatter_um(count, self._size_um, random)

        lengths_s = self._phase_lengths_s(count)
        fate_s = random.uniform(0, cells["cycle_s"] - HOUR_S)
        soon = slice(count - round(seeding.dividing_share * count), count)
        fate_s[soon] = seeding.dividing_within_s * random.uniform(0.1, 1, len(fate_s[soon]))
        # Death is slow: a short movie shows one only if it is already under way.
        fate_s -= cells["dies"] * random.uniform(0, 40 * MINUTE_S, count)
        bounds = np.rint(count * np.cumsum([0, *seeding.phase_mix.values()])).astype(int)
        for phase, start, stop in zip(seeding.phase_mix, bounds, bounds[1:], strict=False):
            planted = slice(start, stop)
            earliest_s, latest_s = _fate_span_s(phase, lengths_s[planted])
            within = random.uniform(0.05, 0.95, stop - start)
            fate_s[planted] = earliest_s + within * (latest_s - earliest_s)
            cells["dies"][planted] = phase == "apoptosis"
        cells["cycle_s"] = np.maximum(cells["cycle_s"], fate_s + HOUR_S)
        cells["cycle_s"] = np.maximum(cells["cycle_s"], lengths_s.sum(axis=1) + 2 * HOUR_S)
        cells["born_s"] = fate_s - cells["cycle_s"]
        self._schedule(cells, fate_s, lengths_s)
        return cells

    def _new_cells(self, count: int) -> np.ndarray:
        random = self._random
        cells = np.zeros(count, CELL)
        cells["id"] = self._next_id + np.arange(count)
        self._next_id += count
        cells["dies"] = random.random(count) < self._seeding.dying_share
        extra_metaphase_s = max(self._seeding.metaphase_s - cycle.METAPHASE_S, 0)
        cells["cycle_s"] = cycle.CYCLE_S * self._spread(count, 0.12) + 2 * extra_metaphase_s
        cells["elongation"] = random.uniform(1.05, 1.55, count)
        cells["turn"] = random.normal(0, 0.35, count)
        cells["look"] = random.random(cells["look"].shape)
        return cells

    def _phase_lengths_s(self, count: int) -> np.ndarray:
        """`(N, 3)` lengths of prophase, prometaphase and metaphase."""
        return np.column_stack(
            [
                cycle.PROPHASE_S * self._spread(count, 0.15),
                cycle.PROMETAPHASE_S * self._spread(count, 0.25),
                self._seeding.metaphase_s * self._spread(count, 0.3),
            ]
        )

    def _spread(self, count: int, sigma: float) -> np.ndarray:
        """Log-normal factors around 1, cut off at two standard deviations."""
        return np.exp(sigma * np.clip(self._random.standard_normal(count), -2, 2))

    @staticmethod
    def _schedule(cells: np.ndarray, fate_s: np.ndarray, lengths_s: np.ndarray) -> None:
        cells["fate_s"] = fate_s
        for index, phase in enumerate(("prophase_s", "prometaphase_s", "metaphase_s")):
            start_s = fate_s - lengths_s[:, index:].sum(axis=1)
            cells[phase] = np.where(cells["dies"], _NEVER_S * (1 + index), start_s)


def _fate_span_s(
    phase: str, lengths_s: np.ndarray
) -> tuple[np.ndarray | float, np.ndarray | float]:
    """Between which times a cell must meet its fate in order to be in `phase` at time 0."""
    to_metaphase_s, to_prometaphase_s, to_prophase_s = np.cumsum(lengths_s[:, ::-1], axis=1).T
    spans_s: dict[str, tuple[np.ndarray | float, np.ndarray | float]] = {
        "interphase": (to_prophase_s, to_prophase_s + cycle.CYCLE_S - 2 * HOUR_S),
        "prophase": (to_prometaphase_s, to_prophase_s),
        "prometaphase": (to_metaphase_s, to_prometaphase_s),
        "metaphase": (0.0, to_metaphase_s),
        "anaphase": (-cycle.ANAPHASE_S, 0.0),
        "telophase": (-cycle.TELOPHASE_END_S, -cycle.ANAPHASE_S),
        "apoptosis": (-2 * HOUR_S, -30 * MINUTE_S),
    }
    return spans_s[phase]


def _scatter_um(count: int, size_um: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Random places, one to a square of a grid, so that few need pushing apart."""
    inner_um = np.maximum(size_um - 2 * _WALL_MARGIN_UM, 1.0)
    pitch_um = min(1.5 * NUCLEUS_DIAMETER_UM, np.sqrt(inner_um.prod() / max(count, 1)))
    columns, rows = np.ceil(inner_um / pitch_um).astype(int)
    row, column = np.divmod(random.choice(rows * columns, count, replace=False), columns)
    square = np.column_stack([column, row]) + random.uniform(0.1, 0.9, (count, 2))
    return (size_um - inner_um) / 2 + square * inner_um / (columns, rows)


def _pushes_um(place_um: np.ndarray, room_um: np.ndarray, body: np.ndarray) -> np.ndarray:
    """`(N, 2)` moves by which both cells of each overlapping pair give way equally."""
    first, second = KDTree(place_um).query_pairs(2 * room_um.max(), output_type="ndarray").T
    apart_um = place_um[first] - place_um[second]
    distance_um = np.hypot(*apart_um.T) + 1e-9
    overlap_um = np.maximum(room_um[first] + room_um[second] - distance_um, 0)
    push_um = apart_um * (0.5 * overlap_um / distance_um * (body[first] != body[second]))[:, None]
    moves_um = np.zeros_like(place_um)
    np.add.at(moves_um, first, push_um)
    np.subtract.at(moves_um, second, push_um)
    return moves_um
