"""What each precursor and group costs on one machine, so that selection can run on another."""

import math
import platform
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from scipy import ndimage

from cellcue.errors import CellcueError
from cellcue.features.catalogue import TABLE, find_groups, split_channel
from cellcue.features.extractor import Extractor, chunk_size_for, precursors_of
from cellcue.features.group import Group
from cellcue.io.files import atomic_path

COSTS_VERSION = 1
MAX_COSTS_BYTES = 2**20
REPEATS = 7
# Windows counts a thread's CPU time in steps of 16 ms, which is longer than most groups take.
_clock = time.perf_counter if platform.system() == "Windows" else time.thread_time

Microseconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Versioned(BaseModel):
    version: int


class Costs(_Versioned):
    """Microseconds of one core for one vignette of `side_px`. A group's leave out its inputs'."""

    model_config = ConfigDict(frozen=True)

    machine: str
    side_px: int
    precursor_us: dict[str, Microseconds]
    group_us: dict[str, Microseconds]

    def total_us(self, names: Iterable[str], learned: Iterable[Group] = ()) -> float:
        """The cost of computing these groups together: each precursor counts once a channel."""
        groups = dict.fromkeys(find_groups(names, learned))
        precursors = [precursor for precursor, _ in precursors_of(groups) if precursor.inputs]
        try:
            return sum(self.group_us[group.name] for group, _ in groups) + sum(
                self.precursor_us[precursor.name] for precursor in precursors
            )
        except KeyError as error:
            raise CellcueError(
                f"The costs have no entry for {error}: measure them again with `cellcue profile`."
            ) from error


def measure_costs(
    names: Iterable[str] | None = None, side_px: int = 64, learned: Iterable[Group] = ()
) -> Costs:
    """Time the named groups, or else the table's and the `learned` ones, and their precursors."""
    learned = tuple(learned)
    names = [*TABLE, *(group.name for group in learned)] if names is None else names
    extractor = Extractor(dict.fromkeys(split_channel(name)[0] for name in names), learned)
    extractor.check_shape(1, side_px, side_px)
    chunk = _sample_vignettes(chunk_size_for(side_px, side_px), side_px)
    ready = {key[0]: value for key, value in extractor.precursors(chunk[:, None]).items()}

    def cost_us(compute: Callable[..., object], inputs: Iterable) -> float:
        call = partial(compute, *[ready[precursor] for precursor in inputs])
        return round(_least_seconds(call) * 1e6 / len(chunk), 3)

    return Costs(
        version=COSTS_VERSION,
        machine=f"{platform.system()} {platform.machine()}",
        side_px=side_px,
        precursor_us={p.name: cost_us(p.compute, p.inputs) for p in ready if p.inputs},
        group_us={g.name: cost_us(g.kernel, g.inputs) for g, _ in extractor.groups},
    )


def save_costs(costs: Costs, path: Path) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(costs.model_dump_json(indent=2) + "\n", encoding="utf-8")


def load_costs(path: Path) -> Costs:
    remedy = f"Make one with `cellcue profile --out {path.name}`."
    if not path.is_file() or path.stat().st_size > MAX_COSTS_BYTES:
        raise CellcueError(f"{path} is not a costs file. {remedy}")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        if (version := _Versioned.model_validate_json(text).version) > COSTS_VERSION:
            raise CellcueError(
                f"{path} has format version {version}, but this cellcue reads up to "
                f"{COSTS_VERSION}: upgrade cellcue."
            )
        return Costs.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"]), first["msg"]])
        raise CellcueError(f"{path} is not a costs file ({cause}). {remedy}") from error


def _least_seconds(call: Callable[[], object]) -> float:
    """The best of a few runs: compilation and other programs can only add time."""
    least_s = math.inf
    for _ in range(REPEATS):
        start_s = _clock()
        call()
        least_s = min(least_s, _clock() - start_s)
    return least_s


def _sample_vignettes(count: int, side_px: int) -> np.ndarray:
    """A textured nucleus, a neighbour and noise: the cost of some groups depends on content."""
    random = np.random.default_rng(0)
    shape = (count, side_px, side_px)
    y, x = np.mgrid[:side_px, :side_px] / side_px - 0.5
    radii = random.uniform(0.14, 0.24, (2, count, 1, 1))
    nuclei = ((x / radii[0]) ** 2 + (y / radii[1]) ** 2 < 1) | (np.hypot(x - 0.4, y - 0.3) < 0.18)
    chromatin = ndimage.gaussian_filter(nuclei * random.exponential(size=shape), (0, 1.5, 1.5))
    return (chromatin + random.normal(0, 0.02, shape)).astype(np.float32)
