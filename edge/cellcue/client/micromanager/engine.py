"""Standing between pymmcore-plus's runner and the microscope's own engine, for one run.

Images are taken from the engine itself. Under Qt, a slot of `frameReady` would wait for an event
loop that the acquisition thread does not have.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from pymmcore_plus import CMMCorePlus
from pymmcore_plus.mda import SkipEvent
from useq import AcquireImage, MDAEvent, MDASequence

from cellcue.client.micromanager.plan import Recipe
from cellcue.client.micromanager.settings import SurveySettings, properties_set_by
from cellcue.client.micromanager.stage import Stage
from cellcue.errors import CellcueError

# A survey's frame carries the measured position, so a stage that is a little off does no harm.
SURVEY_TOLERANCE_UM = 10.0

OnImage = Callable[[np.ndarray, MDAEvent, Mapping[str, Any]], object]
Acquisition = Generator[MDAEvent, None, str | None]


class Engine:
    """Inside its `with` block it is the runner's engine. `setup` is the survey's."""

    def __init__(
        self, core: CMMCorePlus, setup: MDAEvent | None, stage: Stage, tolerance_um: float
    ) -> None:
        self._inner: Any = core.mda.engine
        self._core, self._setup = core, setup
        self._stage, self._tolerance_um = stage, tolerance_um
        self._recipe: Recipe | None = None
        self._settings: SurveySettings | None = None
        self._survey_autofocused = False
        self._failure: str | None = None
        self._unrestored: CellcueError | None = None

    def __enter__(self) -> Self:
        self._core.mda.set_engine(self)
        return self

    def __exit__(self, *_: object) -> None:
        if not self._core.mda.is_running():
            self._core.mda.set_engine(self._inner)
        if self._unrestored:
            raise self._unrestored

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def acquire(
        self, events: Iterable[MDAEvent], notes: Mapping[str, object], on_image: OnImage
    ) -> Acquisition:
        """Hand `events` to the runner, each due now. Returns why it stopped early, if it did."""
        self._on_image = on_image
        for event in events:
            metadata = {**event.metadata, "cellcue": dict(notes)}
            self._failure = None
            yield event.model_copy(update={"min_start_time": None, "metadata": metadata})
            if self._failure:
                return self._failure
        return None

    def prepare(self, recipe: Recipe, sets_z: bool) -> None:
        """Change from the survey's settings, or another response's, to those of `recipe`."""
        if recipe is self._recipe:
            return
        core, sequence = self._core, recipe.sequence
        setup = (sequence.setup or MDAEvent()).model_copy(update={"x_pos": None, "y_pos": None})
        if self._settings is None:
            self._settings = SurveySettings(core)
            self._survey_autofocused = getattr(self._inner, "_af_succeeded", False)
        else:
            # What is about to be set anyway stays, or the objective would swing out and back.
            first = next((MDAEvent(channel=dict(c)) for c in sequence.channels), setup)
            kept = {key for event in (setup, first) for key in properties_set_by(core, event)}
            self._settings.restore(but=kept, focus=not (sets_z or sequence.z_plan))
        self._recipe = recipe
        self._forget(autofocused=False)
        self._settings.remember(setup)
        self._inner.setup_event(setup)
        if recipe.field_px:
            left, top, *size_px = core.getROI()
            spare_x, spare_y = (max(side_px - recipe.field_px, 0) // 2 for side_px in size_px)
            core.clearROI()
            width_px, height_px = size_px[0] - 2 * spare_x, size_px[1] - 2 * spare_y
            core.setROI(left + spare_x, top + spare_y, width_px, height_px)

    def restore(self) -> None:
        """Go back to the survey's settings."""
        settings, self._settings, self._recipe = self._settings, None, None
        if settings:
            self._forget(self._survey_autofocused)
            settings.restore()

    def setup_sequence(self, sequence: MDASequence) -> Any:
        return self._inner.setup_sequence(sequence.model_copy(update={"setup": self._setup}))

    def setup_event(self, event: MDAEvent) -> None:
        if event.x_pos is not None and event.y_pos is not None:
            tolerance_um = max(self._tolerance_um, 0 if self._recipe else SURVEY_TOLERANCE_UM)
            if failure := self._stage.move(event.x_pos, event.y_pos, tolerance_um):
                self._failure = failure
                raise SkipEvent(reason=failure)
        if self._settings:
            self._settings.remember(event)
        self._inner.setup_event(event)

    def exec_event(self, event: MDAEvent) -> Iterator[Any]:
        if isinstance(event.action, AcquireImage):  # The engine only logs a failed exposure.
            self._failure = "the camera gave no image"
        for payload in self._inner.exec_event(event) or ():
            if payload is not None:
                self._failure = None
                self._on_image(*payload)
            yield payload

    def event_iterator(self, events: Iterable[MDAEvent]) -> Iterator[MDAEvent]:
        return iter(events)

    def teardown_event(self, event: MDAEvent) -> None:
        self._inner.teardown_event(event)

    def teardown_sequence(self, sequence: MDASequence) -> None:
        """The runner comes here on every way out, and only logs what is raised."""
        try:
            self.restore()
        except CellcueError as error:
            self._unrestored = error
        self._inner.teardown_sequence(sequence)

    def _forget(self, autofocused: bool) -> None:
        """Clear what pymmcore-plus would carry from one sequence into another."""
        # It skips the preset that it set last, whatever has become of that preset's properties.
        self._core._last_config = ("", "")
        # After one autofocus, it switches a focus lock back on before every image.
        self._inner._af_succeeded = autofocused
