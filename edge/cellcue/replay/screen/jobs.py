"""The piece of work that one worker does, here or on a cluster."""

import contextlib
import dataclasses
import functools
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cellcue.bundle import Bundle, load_bundle
from cellcue.bundle.loading import bundle_path
from cellcue.config import PipelineSettings
from cellcue.core.measurement_names import channel_names
from cellcue.errors import CellcueError
from cellcue.io.readers.options import ReadOptions
from cellcue.journal import RecordedRun, is_recorded_run
from cellcue.pipeline import Pipeline
from cellcue.replay.output.part import Extras, PartWriter
from cellcue.replay.read_ahead import read_ahead
from cellcue.replay.recording import Recording, open_recording
from cellcue.replay.screen.daemon_run import decide_anew, write_repeats
from cellcue.replay.screen.workspace import Slot
from cellcue.replay.segmentation import open_segmentation


@dataclass(frozen=True)
class Recipe:
    """How every recording of a run is replayed. Paths are absolute, for workers elsewhere.

    With `as_recorded`, a daemon's recorded run keeps its own bundle and settings.
    """

    bundle: Path
    bundle_sha256: str
    settings: PipelineSettings
    read_options: ReadOptions
    extras: Extras
    as_recorded: bool
    segmentation: Path | None = None

    @property
    def inputs(self) -> list[Path]:
        """The files and folders that it reads, which the results must not replace."""
        return [self.bundle, *filter(None, [self.segmentation])]


def identify_bundle(source: str | None) -> tuple[Path, str]:
    """Its absolute path and its SHA-256. Loading it takes a while, and is left to the workers."""
    path = bundle_path(source).absolute()
    with path.open("rb") as file:
        return path, hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Unit:
    """Positions that share one pipeline. `names` maps each to its name in the results."""

    slot: Slot
    names: Mapping[str, str]
    frame_count: int


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    recording: Path
    units: tuple[Unit, ...]


def run_job(job: Job, threads: int | None) -> list[str]:
    """Replay the units that are not done yet, and return a message for each that fails."""
    failures = []
    try:
        if is_recorded_run(job.recording):
            _run_recorded(job, threads)
            return []
        bundle = _bundle(job.recipe.bundle, job.recipe.bundle_sha256)
        with open_recording(job.recording, job.recipe.read_options) as recording:
            channels = channel_names(recording.channels, job.recipe.settings.channels)
            settings = job.recipe.settings.model_copy(update={"channels": channels})
            for unit in (unit for unit in job.units if not unit.slot.is_done):
                pipeline = Pipeline(bundle, settings, threads)
                try:
                    _run_unit(job, unit, recording, pipeline, threads)
                except Exception as error:  # Whatever it is, the other positions go on.
                    failures.append(f"{job.recording}, {', '.join(unit.names)}: {error}")
    except (CellcueError, OSError) as error:
        failures.append(str(error))
    return failures


@functools.lru_cache(maxsize=1)
def _bundle(path: Path, sha256: str) -> Bundle:
    """Loaded once a process, however many jobs it runs."""
    bundle = load_bundle(path)
    if bundle.sha256 != sha256:
        raise CellcueError(f"{path} is not the bundle that the replay started with.")
    return bundle


def _run_recorded(job: Job, threads: int | None) -> None:
    (unit,), recipe, run = job.units, job.recipe, RecordedRun(job.recording)
    if recipe.as_recorded:
        repeats = run.repeat(masks=True, threads=threads)
    else:
        bundle = _bundle(recipe.bundle, recipe.bundle_sha256)
        repeats = decide_anew(run, Pipeline(bundle, recipe.settings, threads))
    with unit.slot.filling() as (folder, count_frame):
        write_repeats(repeats, job.recording, unit.names, folder, recipe.extras, count_frame)


def _run_unit(
    job: Job, unit: Unit, recording: Recording, pipeline: Pipeline, threads: int | None
) -> None:
    only = next(iter(unit.names)) if len(unit.names) == 1 else None
    with unit.slot.filling() as (folder, count_frame), contextlib.ExitStack() as cleanup:
        writers = {}
        for number, (there, name) in enumerate(unit.names.items()):
            length, sharers = recording.length(there), len(unit.names)
            writers[there] = PartWriter(
                folder / str(number), name, length, job.recipe.extras, sharers
            )
            cleanup.callback(writers[there].release)
        read = recording.frames(only)
        if job.recipe.segmentation:
            given = open_segmentation(job.recipe.segmentation, recording)
            read = cleanup.enter_context(contextlib.closing(given)).add_to(read)
        frames = read_ahead(read, threads)
        for frame in cleanup.enter_context(contextlib.closing(frames)):
            writer = writers[frame.position]
            named = dataclasses.replace(frame, position=unit.names[frame.position])
            result = pipeline.process(named, masks=writer.wants_masks(frame.seq))
            writer.add(named, result, pipeline.bundle)
            count_frame()
        for there, writer in writers.items():
            writer.finish(job.recording, there, recording.warnings(there))
