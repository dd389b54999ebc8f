"""From the paths that a user gives to jobs, with one distinct name for every position."""

import contextlib
import itertools
import math
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cellcue.config import PipelineSettings
from cellcue.core.wording import counted
from cellcue.errors import CellcueError
from cellcue.io.readers.options import ReadOptions
from cellcue.journal import RecordedRun, is_recorded_run
from cellcue.replay.recording import distinct, open_recording, readable, recording_name
from cellcue.replay.screen.daemon_run import run_warnings
from cellcue.replay.screen.jobs import Job, Recipe, Unit
from cellcue.replay.screen.workspace import Workspace
from cellcue.replay.segmentation import open_segmentation

# Each job opens its recording anew, which is slow for one with thousands of positions.
_MAX_JOBS_A_RECORDING = 48


@dataclass
class Plan:
    """`lengths` has the number of frames of each position, by its name in the results."""

    jobs: list[Job] = field(default_factory=list)
    lengths: dict[str, int] = field(default_factory=dict)
    descriptions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def units(self) -> list[Unit]:
        return [unit for job in self.jobs for unit in job.units]


def plan_jobs(paths: Sequence[Path], recipe: Recipe, workspace: Workspace) -> Plan:
    """Read each recording's metadata. One that cannot be read becomes a failure."""
    if recipe.segmentation and (len(paths) > 1 or is_recorded_run(paths[0])):
        raise CellcueError("--segmentation goes with one movie: give one, and no recorded run.")
    plan = Plan()
    lengths: dict[Path, dict[str, int]] = {}
    for path in paths:
        try:
            lengths[path] = _survey(path, recipe, plan)
        except CellcueError as error:
            plan.failures.append(str(error))
    prefixes = dict(zip(paths, _prefixes(paths), strict=True))
    wanted = [_name(path, prefixes[path], there) for path in lengths for there in lengths[path]]
    names = iter(distinct(wanted))
    for path, own_lengths in lengths.items():
        named = {there: next(names) for there in own_lengths}
        plan.lengths |= {named[there]: length for there, length in own_lengths.items()}
        together = is_recorded_run(path) or _couples_positions(recipe.settings)
        groups = [named] if together else [{k: named[k]} for k in named]
        state = _state(path), recipe.segmentation and _state(recipe.segmentation)
        units = [
            Unit(workspace.slot((state, group)), group, sum(own_lengths[k] for k in group))
            for group in groups
        ]
        size = math.ceil(len(units) / _MAX_JOBS_A_RECORDING)
        batches = (tuple(units[start : start + size]) for start in range(0, len(units), size))
        plan.jobs += [Job(recipe, path.absolute(), batch) for batch in batches]
    return plan


def _survey(path: Path, recipe: Recipe, plan: Plan) -> dict[str, int]:
    """Note how the recording is understood, and return the length of each of its positions."""
    if is_recorded_run(path):
        if recipe.read_options != ReadOptions():
            raise CellcueError(
                f"{path} is a recorded run: options such as --interval do not apply."
            )
        run = RecordedRun(path)
        how = "repeated with its own bundle and rules" if recipe.as_recorded else "decided anew"
        if recipe.as_recorded and not run.is_of_this_release:
            how = (
                f"decided anew with its own bundle and rules, as cellcue {run.release} recorded it"
            )
        plan.descriptions.append(
            f"{path}: recorded run of {counted(run.frame_count, 'frame')}, {how}"
        )
        plan.warnings += [f"{path}: {text}" for text in run_warnings(run)]
        # Its positions are one unit, so only the sum matters.
        return dict.fromkeys(run.positions, 0) | {run.positions[0]: run.frame_count}
    with open_recording(path, recipe.read_options) as recording:
        plan.descriptions.append(recording.describe())
        plan.warnings += [readable(f"{path}: {text}") for text in recording.warnings()]
        if recipe.segmentation:
            with contextlib.closing(open_segmentation(recipe.segmentation, recording)) as given:
                for frame in itertools.islice(recording.frames(), 1):
                    plan.warnings += given.warnings(frame)
            plan.descriptions.append(readable(f"{recipe.segmentation}: each label is one cell"))
        return {name: recording.length(name) for name in recording.positions}


def _couples_positions(settings: PipelineSettings) -> bool:
    """Whether a trigger in one position can hold back one in another."""
    return bool(settings.calibration) or any(rule.max_per_run for rule in settings.rules or ())


def _prefixes(paths: Sequence[Path]) -> list[str]:
    """What tells each recording from the others: its name, with its folder's if that repeats."""
    if len(paths) == 1:
        return [""]
    names = [recording_name(path) for path in paths]
    uses = Counter(name.casefold() for name in names)
    return [
        name if uses[name.casefold()] == 1 else f"{recording_name(path.absolute().parent)}_{name}"
        for path, name in zip(paths, names, strict=True)
    ]


def _name(path: Path, prefix: str, position: str) -> str:
    if not prefix:
        return position
    return prefix if position == readable(recording_name(path)) else f"{prefix}_{position}"


def _state(path: Path) -> object:
    """Changes when the recording does, so that a resumed run does not keep stale results."""
    files = [entry for entry in os.scandir(path) if entry.is_file()] if path.is_dir() else [path]
    stamps = sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
    return str(path.resolve()), hash(tuple(stamp[1:] for stamp in stamps))
