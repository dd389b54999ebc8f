"""A dish under a microscope: frames, and the truth about them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from cellcue.core import limits
from cellcue.core.frame import Frame
from cellcue.errors import CellcueError, suggest
from cellcue.sim import cycle
from cellcue.sim.culture import Culture, Seeding
from cellcue.sim.paint import expose
from cellcue.sim.shapes import chromatin_shapes, tubulin_shapes

_MARKERS = {"H2B": chromatin_shapes, "tubulin": tubulin_shapes}
_LEAST_SPACING_DIAMETERS = 1.5
_IN_VIEW_REACH_UM = 3 * cycle.NUCLEUS_DIAMETER_UM
_MAX_INTERVAL_S = 6 * cycle.HOUR_S  # Longer, and a cell could divide twice between two frames.


@dataclass(frozen=True)
class Division:
    """`time_s` is anaphase onset, and `seq` the first frame from then on.

    The place is midway between the sisters in that frame. `metaphase_s` is when the plate formed.
    """

    position: str
    seq: int
    time_s: float
    x_px: float
    y_px: float
    mother: int
    metaphase_s: float


@dataclass(frozen=True, eq=False)
class TrueCells:
    """The cells whose centre is in view, one row each. Sisters are two cells from anaphase onset.

    `parent` is 0 for the cells that the dish started with. `phase` holds names from `PHASES`.
    `onset_s` is when the cell's anaphase will start, or infinity, and `born_s` when its mother's
    did. `height_um` is 0 for a flat cell.
    """

    id: np.ndarray
    parent: np.ndarray
    x_px: np.ndarray
    y_px: np.ndarray
    phase: np.ndarray
    onset_s: np.ndarray
    height_um: np.ndarray
    born_s: np.ndarray

    def __len__(self) -> int:
        return len(self.id)


class Specimen:
    """HeLa-like cells with a chromatin marker. The same arguments give the same pixels.

    - `nuclei` cells start in the field of `shape` (H, W). The dish reaches `margin_px` further on
      each side, at the same density, for a stage to move over.
    - `dividing_share` of them reach anaphase within `dividing_within_s` (by default 30 frames).
      The others are spread over a 20 h cycle.
    - `dying_share` of all cells die instead of dividing.
    - `phase_mix` puts shares of the cells into the named `PHASES` at time 0.
    - `metaphase_s` is the typical length of metaphase; a long one is a mitotic arrest.
    - `brightness` is a typical nucleus's counts above the background, whose noise is 7 counts.
    - With `channels=2`, the second plane shows tubulin.

    Time is continuous, and durations and sizes vary between cells. In a cycle, a nucleus doubles
    its area and light, and is 14 um or `diameter_px` across in mid-cycle. Prophase takes 12 min,
    prometaphase 16, metaphase 18, anaphase 8, telophase 22 and apoptosis 5 h. Sisters part at
    4 um/min and slow towards 19 um apart, and mitosis conserves their light. Brightness differs up
    to 15-fold between cells, and is inherited. Cells crawl and push each other aside. In a
    confluent dish, one sister of each division dies, so a run can go on for ever. The camera adds
    blur, haze, shot noise and read noise.

    One thread at a time may use a specimen, and it is fastest when time only goes forward.
    """

    def __init__(
        self,
        seed: int = 0,
        shape: tuple[int, int] = (512, 512),
        nuclei: int = 40,
        diameter_px: float = 22.0,
        interval_s: float = 60.0,
        *,
        position: str = "sim",
        dividing_share: float = 0.0,
        dividing_within_s: float | None = None,
        dying_share: float = 0.04,
        phase_mix: Mapping[str, float] | None = None,
        metaphase_s: float = cycle.METAPHASE_S,
        brightness: float = 700.0,
        channels: int = 1,
        margin_px: float = 0.0,
    ) -> None:
        phase_mix = dict(phase_mix or {})
        within_s = 30 * interval_s if dividing_within_s is None else dividing_within_s
        for side_px in shape:
            _require("each side of shape", side_px, 16, limits.MAX_FRAME_SIDE_PX)
        _require("seed", seed, 0, math.inf)
        _require("diameter_px", diameter_px, limits.MIN_DIAMETER_PX, limits.MAX_DIAMETER_PX)
        room = max(int(math.prod(shape) / (_LEAST_SPACING_DIAMETERS * diameter_px) ** 2), 1)
        _require("nuclei, in a field of this size,", nuclei, 0, room)
        _require("interval_s", interval_s, 0.001, _MAX_INTERVAL_S)
        _require("dividing_within_s", within_s, 0.001, 30 * _MAX_INTERVAL_S)
        _require("metaphase_s", metaphase_s, 1, 100 * cycle.HOUR_S)
        _require("dying_share", dying_share, 0, 1)
        _require("brightness", brightness, 0, 65535)
        _require("channels", channels, 1, len(_MARKERS))
        _require("margin_px", margin_px, 0, limits.MAX_FRAME_SIDE_PX)
        _check_shares(phase_mix, dividing_share)

        self.seed = seed
        self.shape = shape
        self.diameter_px = diameter_px
        self.interval_s = interval_s
        self.position = position
        self.pixel_size_um = cycle.NUCLEUS_DIAMETER_UM / diameter_px
        self.channels = tuple(_MARKERS)[:channels]
        self._brightness = brightness
        self._margin_px = margin_px
        height_px, width_px = (side_px + 2 * margin_px for side_px in shape)
        count = round(nuclei * height_px * width_px / math.prod(shape))
        _require("the number of nuclei in the dish", count, 0, 2 * limits.MAX_OBJECTS_PER_FRAME)
        size_um = (width_px * self.pixel_size_um, height_px * self.pixel_size_um)
        self._seeding = Seeding(
            seed, size_um, count, dividing_share, within_s, dying_share, phase_mix, metaphase_s
        )
        self._culture = Culture(self._seeding)

    def frames(self, count: int) -> Iterator[Frame]:
        return map(self.frame, range(count))

    def frame(self, seq: int, offset_px: tuple[float, float] = (0.0, 0.0)) -> Frame:
        time_s = seq * float(self.interval_s)
        return Frame(
            self.position,
            seq,
            time_s,
            self.render(time_s, offset_px),
            channels=self.channels,
            pixel_size_um=self.pixel_size_um,
        )

    def render(self, time_s: float, offset_px: tuple[float, float] = (0.0, 0.0)) -> np.ndarray:
        """The uint16 pixels, `(H, W)` or `(2, H, W)`, with the field moved by (x, y) `offset_px`.

        What was at pixel `offset_px` of the unmoved field is then at pixel (0, 0).
        """
        cells, place_um, _ = self._in_view(time_s, offset_px, _IN_VIEW_REACH_UM)
        moment = np.array([time_s, *offset_px], dtype=float).view(np.uint64).tolist()
        random = np.random.default_rng([self.seed, *moment])
        pixels = np.empty((len(self.channels), *self.shape), np.uint16)
        corner_um = self._corner_um(offset_px)
        for channel, plane in zip(self.channels, pixels, strict=True):
            shapes = _MARKERS[channel](cells, place_um, time_s)
            expose([(shapes, 0.0)], corner_um, self.pixel_size_um, self._brightness, random, plane)
        return pixels if len(pixels) > 1 else pixels[0]

    def view(
        self,
        time_s: float,
        channel: str,
        offset_px: tuple[float, float],
        shape: tuple[int, int],
        zoom: float = 1.0,
        focus_um: float | None = None,
    ) -> np.ndarray:
        """One channel around the middle of the moved field, with pixels `zoom` times smaller.

        Cells at the height `focus_um` are sharp; without it, all are.
        """
        cells, place_um, xy_px = self._in_view(time_s, offset_px, _IN_VIEW_REACH_UM)
        middle_px, half_px = ((np.array(sides[::-1]) - 1) / 2 for sides in (self.shape, shape))
        near = (np.abs(xy_px - middle_px) < half_px / zoom + 2 * self.diameter_px).all(axis=1)
        cells, place_um = cells[near], place_um[near]
        off_um = np.zeros(len(cells))
        if focus_um is not None:
            off_um = cycle.height_um(cells, time_s) - focus_um
        layers = [
            (_MARKERS[channel](cells[off_um == um], place_um[off_um == um], time_s), um)
            for um in np.unique(off_um)
        ]
        corner_um = self._corner_um(offset_px) + (middle_px - half_px / zoom) * self.pixel_size_um
        random = np.random.default_rng([self.seed, int(np.float64(time_s).view(np.uint64))])
        pixels = np.empty(shape, np.uint16)
        expose(layers, corner_um, self.pixel_size_um / zoom, self._brightness, random, pixels)
        return pixels

    def cells_at(self, time_s: float, offset_px: tuple[float, float] = (0.0, 0.0)) -> TrueCells:
        cells, _, xy_px = self._in_view(time_s, offset_px, 0.0)
        phase = np.array(cycle.PHASES)[cycle.phase_index(cells, time_s)]
        onset_s = np.where(cells["dies"], np.inf, cells["fate_s"])
        x_px, y_px, height_um = *xy_px.T, cycle.height_um(cells, time_s)
        ids = cells["id"], cells["parent"]
        return TrueCells(*ids, x_px, y_px, phase, onset_s, height_um, cells["born_s"])

    def divisions(self, frame_count: int) -> list[Division]:
        """The divisions in the unmoved field that `frames(frame_count)` shows, earliest first."""
        culture = Culture(self._seeding)
        corner_um = self._corner_um((0.0, 0.0))
        divisions = []
        before, _ = culture.at(0.0)
        for seq in range(1, frame_count):
            cells, place_um = culture.at(seq * self.interval_s)
            for mother in before[~before["dies"] & np.isin(before["id"], cells["parent"])]:
                middle_um = place_um[cells["parent"] == mother["id"]].mean(axis=0)
                x_px, y_px = ((middle_um - corner_um) / self.pixel_size_um).tolist()
                if 0 <= x_px <= self.shape[1] - 1 and 0 <= y_px <= self.shape[0] - 1:
                    onset_s, mother_id, plate_s = mother[["fate_s", "id", "metaphase_s"]].item()
                    divisions.append(
                        Division(self.position, seq, onset_s, x_px, y_px, mother_id, plate_s)
                    )
            before = cells
        return sorted(divisions, key=lambda division: division.time_s)

    def _corner_um(self, offset_px: tuple[float, float]) -> np.ndarray:
        return (np.array(offset_px) + self._margin_px + 0.5) * self.pixel_size_um

    def _in_view(
        self, time_s: float, offset_px: tuple[float, float], reach_um: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The cells within `reach_um` of the field, with their places in the dish and the field."""
        _require("time_s", time_s, 0, 365 * 24 * cycle.HOUR_S)
        cells, place_um = self._culture.at(time_s)
        xy_px = (place_um - self._corner_um(offset_px)) / self.pixel_size_um
        reach_px = reach_um / self.pixel_size_um
        last_px = np.array(self.shape[::-1]) - 1
        near = ((-reach_px <= xy_px) & (xy_px <= last_px + reach_px)).all(axis=1)
        return cells[near], place_um[near], xy_px[near]


def _require(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise CellcueError(f"Specimen: {name} must be from {least:g} to {most:g}, not {value:g}.")


def _check_shares(phase_mix: Mapping[str, float], dividing_share: float) -> None:
    _require("dividing_share", dividing_share, 0, 1)
    for phase, share in phase_mix.items():
        if phase not in cycle.PHASES:
            raise CellcueError(
                f"Specimen: no phase is called {phase!r}. {suggest(phase, cycle.PHASES)}"
            )
        _require(f"the share of {phase}", share, 0, 1)
    total = round(dividing_share + sum(phase_mix.values()), 9)
    _require("the sum of phase_mix and dividing_share", total, 0, 1)
