"""`cellcue run`: an experiment file, on a real or the simulated microscope."""

import logging
import tempfile
from collections import Counter
from pathlib import Path

# First, since it is the one that names a missing extra.
from cellcue.client.micromanager import Experiment, take_calibration_frames  # isort: split

from pymmcore_plus import CMMCorePlus

from cellcue.client.micromanager.checks import check_rule_names
from cellcue.client.micromanager.experiment_file import SIMULATED, ExperimentFile, load_experiment
from cellcue.client.micromanager.schedule import Clock
from cellcue.errors import CellcueError


def run(path: Path) -> None:
    plan = load_experiment(path)
    if not plan.daemon and not plan.calibration:
        raise CellcueError(
            f"{path} has no [calibration]: focus on the specimen, and run "
            f"cellcue run {path} --calibrate"
        )
    if plan.rules is not None:
        check_rule_names(plan.responses_by_rule, [rule.name for rule in plan.rules])
    _log_to_terminal()
    core, clock = _open_microscope(plan)
    print("Getting ready. The first start compiles the kernels, which takes a while.", flush=True)
    with plan.connect() as client:
        experiment = Experiment(
            core,
            client,
            plan.survey,
            plan.responses_by_rule,
            plan.folder,
            clock=clock,
            **plan.options,
        )
        try:
            experiment.run()
        finally:
            _print_summary(experiment)


def calibrate(path: Path) -> None:
    """With a daemon, the table is only printed, since it belongs in the daemon's file."""
    from cellcue.replay import ReadOptions, calibrating

    plan = load_experiment(path)
    if plan.calibration:
        raise CellcueError(f"{path} has a [calibration] already: delete it to make a new one.")
    core, _ = _open_microscope(plan)
    survey, engine = plan.survey, core.mda.engine
    if not (engine and core.getXYStageDevice() and core.getPixelSizeUm()):
        raise CellcueError(
            "Calibrating needs an XY stage and a pixel size: set them in Micro-Manager."
        )
    if survey.setup:
        engine.setup_event(survey.setup)
    for channel in [c for c in survey.channels if c.config in (plan.channels or [c.config])[:1]][
        :1
    ]:
        if not core.isConfigDefined(channel.group, channel.config):
            raise CellcueError(f"The group {channel.group!r} has no preset {channel.config!r}.")
        core.setConfig(channel.group, channel.config)
        core.setExposure(channel.exposure or core.getExposure())
    with tempfile.TemporaryDirectory(prefix="cellcue-") as frames:
        take_calibration_frames(core, frames, min(core.getROI()[2:]) * core.getPixelSizeUm() / 4)
        calibrating.calibrate(Path(frames), None, None if plan.daemon else path, ReadOptions())


def _open_microscope(plan: ExperimentFile) -> tuple[CMMCorePlus, Clock | None]:
    if plan.microscope == SIMULATED:
        from cellcue.demo.micromanager_devices import demo_microscope

        microscope = demo_microscope()
        return microscope.core, microscope.clock
    if not Path(plan.microscope).is_file():
        raise CellcueError(f"{plan.microscope} does not exist: name Micro-Manager's .cfg file.")
    core = CMMCorePlus()
    try:
        core.loadSystemConfiguration(plan.microscope)
    except (OSError, RuntimeError) as error:
        raise CellcueError(
            f"{plan.microscope} cannot be loaded ({str(error).strip()}). Close Micro-Manager, and "
            "check with mmcore list that its device adapters are found."
        ) from error
    return core, None


def _log_to_terminal() -> None:
    handler, log = logging.StreamHandler(), logging.getLogger("cellcue")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)


def _print_summary(experiment: Experiment) -> None:
    follow_ups = experiment.follow_ups
    counts = {
        "Survey frames": experiment.frames,
        "Responses": Counter("skipped" if f.skipped else f.ending or "done" for f in follow_ups),
        "Pulses": Counter(f.pulse for f in follow_ups if f.pulse),
    }
    for name, counted in counts.items():
        print(f"{name}: {', '.join(f'{n} {kind}' for kind, n in counted.items()) or 'none'}")
    if experiment.folder:
        print(f"Saved in {experiment.folder}")
