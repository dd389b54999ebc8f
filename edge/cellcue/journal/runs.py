"""A recorded run: all that reached the pipeline, so that it can decide the same way again."""

import functools
import importlib.metadata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cellcue.config import PipelineSettings
from cellcue.core.frame import Frame
from cellcue.core.results import FrameResult, Trigger
from cellcue.core.wire import BadMessage, build_frame
from cellcue.errors import CellcueError
from cellcue.io.toml import check
from cellcue.journal.logbook import Record, read_pixels, read_records
from cellcue.rules.history import Fired, Inheritance

if TYPE_CHECKING:
    from cellcue.bundle import Bundle

FOLDER = "recordings"
STEPS_FILE = "steps.jsonl"


@dataclass(frozen=True)
class Repeat:
    """A frame decided again. `trigger_ids` are the live ids of `result.triggers`."""

    frame: Frame
    result: FrameResult
    trigger_ids: tuple[int, ...]
    bundle: "Bundle"


def is_recorded_run(path: Path) -> bool:
    return (path / STEPS_FILE).is_file()


def recorded_runs(path: Path) -> list[Path]:
    """The runs at `path`, which is a run, the folder of recordings or a state folder."""
    if is_recorded_run(path):
        return [path]
    folder = path / FOLDER if (path / FOLDER).is_dir() else path
    return sorted(steps.parent for steps in folder.glob(f"*/{STEPS_FILE}"))


def this_release() -> str:
    return importlib.metadata.version("cellcue")


class RecordedRun:
    """The frames that one daemon processed between its start and its stop, in that order."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path / STEPS_FILE
        self._setups: dict[int, Record] = {}
        self._steps: list[Record] = []
        for record in read_records(self._file):
            if record.keys() >= {"setup", "bundle", "settings"}:
                self._setups[record["setup"]] = record
            elif record.keys() >= {"step", "frame"} and record["setup"] in self._setups:
                self._steps.append(record)
        if not self._steps:
            raise CellcueError(f"{path} holds no frame: the daemon processed none in this run.")

    @functools.cached_property
    def positions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(step["frame"]["position"] for step in self._steps))

    @property
    def release(self) -> str:
        """The version of the cellcue that recorded it. The first did not note its own."""
        return str(self._setups[self._steps[0]["setup"]].get("release", "0.1.0"))

    @property
    def is_of_this_release(self) -> bool:
        return self._setups[self._steps[0]["setup"]].get("release") == this_release()

    @property
    def frame_count(self) -> int:
        return len(self._steps)

    @property
    def frame_keys(self) -> list[tuple[str, int]]:
        """Each position and `seq` that `frame` can return, in the order of their arrival."""
        return list(self._step_by_key)

    @property
    def lost_steps(self) -> int:
        """Frames that were processed but not stored. After one, decisions may differ."""
        return self._steps[-1]["step"] + 1 - len(self._steps)

    def frames(self, position: str | None = None) -> Iterator[Frame]:
        steps = (s for s in self._steps if position in (None, s["frame"]["position"]))
        return map(self._read, steps)

    def frame(self, position: str, seq: int, first_step: int = 0) -> Frame:
        """The first frame with this number, after the run's first `first_step` frames."""
        later = (
            index for index in self._step_by_key.get((position, seq), ()) if index >= first_step
        )
        if (index := next(later, None)) is None:
            raise CellcueError(f"{self.path} has no frame {seq} of position {position}.")
        return self._read(self._steps[index])

    def first_setup(self) -> tuple["Bundle", PipelineSettings]:
        return self._load_setup(self._steps[0]["setup"])

    def repeat(self, masks: bool = False, threads: int | None = None) -> Iterator[Repeat]:
        """Decide every frame again, with the live run's holds, vetoes and reloads.

        Another release's run keeps its holds and reloads, but its vetoes and ids were given to
        triggers that this one need not offer.
        """
        from cellcue.pipeline import Pipeline

        setup, is_exact = self._steps[0]["setup"], self.is_of_this_release
        pipeline = Pipeline(*self.first_setup(), threads)
        for step in self._steps:
            if step["setup"] != setup:
                setup = step["setup"]
                pipeline.reconfigure(*self._load_setup(setup))
            frame = self._read(step)
            if inherited := step.get("inherited"):
                lists = ([Fired(*fields) for fields in triggers] for triggers in inherited)
                pipeline.inherit(frame, Inheritance(*lists))
            gate = _recorded_gate(step["vetoes"]) if is_exact else None
            result, ids = pipeline.process(frame, step["hold"], masks, gate), step["ids"]
            # After a lost step, too, the live ids may name nothing here.
            if not is_exact or len(ids) != len(result.triggers):
                ids = [0] * len(result.triggers)
            yield Repeat(frame, result, tuple(ids), pipeline.bundle)

    @functools.cached_property
    def _step_by_key(self) -> dict[tuple[str, int], list[int]]:
        indices: dict[tuple[str, int], list[int]] = {}
        for index, step in enumerate(self._steps):
            indices.setdefault((step["frame"]["position"], step["frame"]["seq"]), []).append(index)
        return indices

    def _load_setup(self, number: int) -> tuple["Bundle", PipelineSettings]:
        from cellcue.bundle import load_bundle

        setup = self._setups[number]
        bundle = load_bundle(self.path / Path(setup["bundle"]).name)
        return bundle, check(PipelineSettings, setup["settings"], self._file)

    def _read(self, step: Record) -> Frame:
        try:
            pixels = read_pixels(self._file, step["offset"], step["bytes"])
            labels = None
            if "label_offset" in step:
                labels = read_pixels(self._file, step["label_offset"], step["label_bytes"]) or b""
            return build_frame(step["frame"], pixels or b"", labels)
        except BadMessage as error:
            raise CellcueError(
                f"{self.path} is cut short or damaged at frame {step['step']}: copy it again."
            ) from error


def _recorded_gate(vetoes: Sequence[str | None]) -> Callable[[Trigger], str | None]:
    answers = iter(vetoes)
    return lambda trigger: next(answers, None)
