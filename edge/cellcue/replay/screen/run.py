"""`cellcue replay`, from the paths given to the files written."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cellcue.bundle import load_bundle
from cellcue.config import PipelineSettings
from cellcue.errors import CellcueError
from cellcue.io.readers.formats import check_not_loose_frames, find_recordings
from cellcue.journal import RecordedRun, is_recorded_run, recorded_runs
from cellcue.replay import console
from cellcue.replay.output.publish import RunNotes, files_of_position, publish
from cellcue.replay.provenance import ReplayRecord
from cellcue.replay.screen.jobs import Recipe
from cellcue.replay.screen.plan import Plan, plan_jobs
from cellcue.replay.screen.workers import run_locally, run_on_cluster
from cellcue.replay.screen.workspace import Workspace


@dataclass(frozen=True)
class Workers:
    """Where the work runs. None of this changes the results."""

    count: int | None = None
    threads: int | None = None
    scheduler: str | None = None


def replay_to_folder(
    paths: Sequence[Path], out: Path, recipe: Recipe, workers: Workers, overwrite: bool
) -> None:
    """Write the results of every recording that can be read, then raise if any could not."""
    check_not_loose_frames(paths, is_timed=recipe.read_options.interval_s is not None)
    expanded = (run for path in paths for run in recorded_runs(path) or [path])
    recordings = find_recordings(expanded, recipe.read_options.names)
    request = ([path.resolve() for path in paths], recipe)
    workspace = Workspace(out, request, overwrite, inputs=[*recordings, *recipe.inputs])
    plan = plan_jobs(recordings, recipe, workspace)
    workspace.results.check(
        file
        for name, length in plan.lengths.items()
        for file in files_of_position(name, length, recipe.extras)
    )
    console.announce(plan.descriptions, plan.warnings)
    failures = plan.failures + _run(plan, workspace, workers)
    parts = [part for unit in plan.units for part in unit.slot.parts()]
    if not parts:
        raise CellcueError(console.some_lines(failures))
    notes = _notes(plan, recipe, failures)
    with workspace.publishing() as folder:
        summaries = publish(folder, parts, notes)
    console.conclude(summaries, notes.diameter_is_given, out)
    if failures:
        raise CellcueError(
            f"{console.some_lines(failures)}\nThe rest was replayed. "
            "The same command again retries only what failed."
        )
    workspace.clear()


def _run(plan: Plan, workspace: Workspace, workers: Workers) -> list[str]:
    jobs = [job for job in plan.jobs if not all(unit.slot.is_done for unit in job.units)]
    if done := [name for unit in plan.units if unit.slot.is_done for name in unit.names]:
        print(f"Resuming. Positions already done: {len(done)}.", flush=True)
    if not jobs:
        return []
    workspace.prepare()
    try:
        with console.progress_bar(plan.units):
            if workers.scheduler:
                return run_on_cluster(jobs, workers.scheduler, workers.threads)
            return run_locally(jobs, workers.count, workers.threads)
    except KeyboardInterrupt:
        print("Stopped. The same command resumes, and keeps the positions that are done.")
        raise
    finally:
        workspace.clear_if_empty()


def _notes(plan: Plan, recipe: Recipe, failures: list[str]) -> RunNotes:
    name, sha256, settings = recipe.bundle.stem, recipe.bundle_sha256, recipe.settings
    first = next(job for job in plan.jobs if any(unit.slot.is_done for unit in job.units))
    bundle = None
    if recipe.as_recorded and is_recorded_run(first.recording):
        bundle, settings = RecordedRun(first.recording).first_setup()
        name, sha256 = bundle.name, bundle.sha256
    events = (bundle or load_bundle(recipe.bundle)).default_events if settings.rules is None else ()
    rules = settings.rules_for(events)
    record = ReplayRecord(
        bundle=name,
        bundle_sha256=sha256,
        rules=tuple(rule.name for rule in rules),
        read_options=recipe.read_options,
        settings=PipelineSettings(
            rules=rules, calibration=settings.calibration, diameter=settings.diameter
        ),
    )
    is_given = settings.diameter is not None
    return RunNotes(record, is_given, plan.descriptions, plan.warnings, failures)
