"""A survey that turns aside for a response at each trigger."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from pymmcore_plus import CMMCorePlus
from useq import MDASequence

from cellcue.client.micromanager import plan
from cellcue.client.micromanager.checks import check_plans
from cellcue.client.micromanager.engine import Engine
from cellcue.client.micromanager.intake import Intake
from cellcue.client.micromanager.responses import Follow, FollowUp, Response
from cellcue.client.micromanager.schedule import POLL_S, Clock
from cellcue.client.micromanager.stage import DEFAULT_BACKLASH_UM, Stage
from cellcue.client.micromanager.storage import Saver
from cellcue.client.micromanager.streamer import Streamer
from cellcue.client.micromanager.turns import OnFollowUpImage, Turns
from cellcue.client.sender import Connection
from cellcue.core.limits import MAX_FOLLOWED_CELLS
from cellcue.errors import CellcueError


class Experiment:
    """Runs `survey`, streams it to `client`, and responds to each cell that triggers.

    - `client` is a `Client` of a daemon, or a `LocalClient`, which needs none.
    - `follow_up` is a sequence for every rule, or maps rules' names to a sequence or a `Follow`.
    - Every image is saved in a new folder under `folder`, unless that is None.
    - `channels` names the survey's channels to stream, nuclear first.
    - A response that cannot start within `max_delay_s` of its frame is skipped.
    - Up to `max_cells` are followed at once, closing sequences included.
    - Every stage move ends with `backlash_um` in one direction: by default 10 with a `Follow`.
    - A response is taken only where the stage reports being within `stage_tolerance_um`.
    - `on_follow_up_image(image, event, trigger)` runs on the acquisition thread.

    `frames` counts the survey's frames: `taken`, `missed`, `failed`, and by their results' status.

    >>> from cellcue.client.local import LocalClient
    >>> from cellcue.demo.micromanager_devices import demo_microscope
    >>> microscope = demo_microscope()
    >>> survey = MDASequence(channels=["H2B"], time_plan={"interval": 60, "loops": 2})
    >>> with LocalClient(calibration=microscope.calibration) as client:
    ...     experiment = Experiment(
    ...         microscope.core, client, survey, MDASequence(), None, clock=microscope.clock
    ...     )
    ...     follow_ups = experiment.run()
    >>> experiment.frames["ok"]
    2
    """

    def __init__(
        self,
        core: CMMCorePlus,
        client: Connection,
        survey: MDASequence,
        follow_up: MDASequence | Mapping[str, Response],
        folder: Path | str | None,
        *,
        channels: Sequence[str] | str | None = None,
        max_delay_s: float = 60.0,
        max_cells: int = 3,
        backlash_um: float | None = None,
        stage_tolerance_um: float = 3.0,
        on_follow_up_image: OnFollowUpImage | None = None,
        clock: Clock | None = None,
    ) -> None:
        if isinstance(follow_up, Follow):
            raise CellcueError("Say which rule starts the follow: give {'RULE': Follow(...)}.")
        if not 1 <= max_cells <= MAX_FOLLOWED_CELLS:
            raise CellcueError(f"max_cells must be from 1 to {MAX_FOLLOWED_CELLS}.")
        responses = list(follow_up.values()) if isinstance(follow_up, Mapping) else [follow_up]
        check_plans(core, survey, responses)
        self._streamed = plan.streamed_channels(survey, channels)
        if backlash_um is None:
            backlash_um = DEFAULT_BACKLASH_UM * any(isinstance(r, Follow) for r in responses)
        self._core, self._client, self._survey, self._channels = core, client, survey, channels
        self._folder, self._on_follow_up_image = folder, on_follow_up_image
        self._backlash_um, self._stage_tolerance_um = backlash_um, stage_tolerance_um
        self._clock = clock or Clock()
        self._intake = Intake(follow_up, max_cells, max_delay_s, self._age_s)
        self.follow_ups, self.frames = self._intake.follow_ups, self._intake.frames
        self.folder: Path | None = None

    def run(self) -> list[FollowUp]:
        """Return when the survey and its responses are over. Ctrl-C cancels them cleanly."""
        core, runner, saver = self._core, self._core.mda, None
        if runner.is_running():
            raise CellcueError("Another acquisition is running: let it finish, or cancel it.")
        self._client.wait_until_ready()
        self._start_s = self._clock.now_s()
        with contextlib.ExitStack() as stack:
            if self._folder is not None:
                saver = stack.enter_context(Saver(Path(self._folder), self._streamed))
                self.folder, self._intake.note = saver.folder, saver.note
            stack.callback(self._intake.close)
            streamer = stack.enter_context(Streamer(self._client))
            stage = Stage(core, self._backlash_um)
            engine = Engine(core, self._survey.setup, stage, self._stage_tolerance_um)
            turns = Turns(
                *(core, stack.enter_context(engine), self._intake, streamer, saver),
                *(self._clock, self._start_s, self._on_follow_up_image),
            )
            visits = functools.partial(plan.plan_visits, core, self._survey, self._channels)
            thread = stack.enter_context(ThreadPoolExecutor(1, "cellcue-acquisition"))
            stack.callback(runner.cancel)
            # An iterator, since the engine would look ahead in any other iterable.
            acquisition = thread.submit(runner.run, turns.events(visits))
            while not wait([acquisition], POLL_S).done:  # On Windows, one long wait hides Ctrl-C.
                pass
            acquisition.result()
        if saver and saver.failures:
            raise CellcueError(f"{saver.failures} files were not saved in {saver.folder}.")
        return self.follow_ups

    def _age_s(self, time_s: float) -> float:
        return self._clock.now_s() - self._start_s - time_s
