"""`cellcue replay`, from the paths given to the files written."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cellcue.bundle.loading import bundle_path
from cellcue.config import PipelineSettings
from cellcue.errors import CellcueError
from cellcue.pipeline import Pipeline
from cellcue.replay import console
from cellcue.replay.options import ReadOptions
from cellcue.replay.output.part import Extras
from cellcue.replay.output.publish import RunNotes, earlier_results, publish
from cellcue.replay.readers.formats import find_recordings
from cellcue.replay.record import ReplayRecord
from cellcue.replay.screen.jobs import Recipe, bundle_at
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
    paths: Sequence[Path],
    out: Path,
    bundle_source: str | None,
    settings: PipelineSettings,
    read_options: ReadOptions,
    extras: Extras,
    workers: Workers,
    overwrite: bool,
) -> None:
    """Write the results of every recording that can be read, then raise if any could not."""
    bundle_file = bundle_path(bundle_source).absolute()
    bundle = bundle_at(bundle_file)
    Pipeline(bundle, settings)  # Rules that do not fit the bundle are refused once, and early.
    recipe = Recipe(bundle_file, bundle.sha256, settings, read_options, extras)
    recordings = find_recordings(paths, read_options.names)
    _check_inputs_are_safe(recordings, out)
    request = ([str(p.resolve()) for p in paths], bundle.sha256, settings, read_options, extras)
    workspace = Workspace(out, request, overwrite)
    plan = plan_jobs(recordings, recipe, workspace)
    console.announce(plan.descriptions, plan.warnings)
    failures = plan.failures + _run(plan, workspace, workers)
    parts = [part for unit in plan.units for part in unit.slot.parts()]
    if not parts:
        raise CellcueError(console.some_lines(failures))
    record = ReplayRecord(
        bundle=bundle.name,
        bundle_sha256=bundle.sha256,
        rules=tuple(rule.name for rule in settings.rules),
        read_options=read_options,
    )
    is_given = settings.diameter is not None
    notes = RunNotes(record, is_given, plan.descriptions, plan.warnings, failures)
    workspace.make_way()
    console.conclude(publish(out, parts, extras, notes), is_given, out)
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
    finally:
        workspace.clear_if_empty()


def _check_inputs_are_safe(recordings: Sequence[Path], out: Path) -> None:
    replaced = {path.resolve() for file in earlier_results(out) for path in (file, file.parent)}
    for recording in recordings:
        if recording.resolve() in replaced - {out.resolve()}:
            raise CellcueError(f"{recording} is among the results in {out}: give another --out.")
