"""Frame in, cells and triggers out. The pipeline does no I/O and reads no clock."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cellcue.bundle import Bundle
from cellcue.compute.pool import alongside, later, thread_limit
from cellcue.config import PipelineSettings
from cellcue.core import limits
from cellcue.core.frame import Frame
from cellcue.core.results import Cells, Event, FrameResult
from cellcue.pipeline.channels import Channels
from cellcue.pipeline.doubts import NOT_NUCLEI_WARNING, hold_doubtful, hold_of_cells
from cellcue.pipeline.positions import Position, Positions, Refusal
from cellcue.pipeline.warm_up import warm_up_frames
from cellcue.rules import crossings, places
from cellcue.rules.conditions import check_names
from cellcue.rules.firing import Gate
from cellcue.rules.history import Inheritance
from cellcue.rules.schema import Measure
from cellcue.tracking.tracker import Step
from cellcue.vision.nuclei import Nuclei
from cellcue.vision.quality import judge
from cellcue.vision.quality.registration import Pair
from cellcue.vision.reporters import Measured
from cellcue.vision.vignettes import cut_vignettes

# With fewer, waking another thread takes longer than the work.
_NUCLEI_WORTH_A_THREAD, _PIXELS_WORTH_A_THREAD = 50, 2**17


class _Seen(NamedTuple):
    step: Step
    events: list[Event]
    measured: Measured
    lacks_nuclei: bool


class Pipeline:
    """Follows any number of positions. One thread at a time may call it.

    Parameters
    ----------
    bundle
        The model, from `cellcue.bundle.load_bundle`.
    settings
        The diameter, rules and calibration. By default the diameter is estimated, and the
        bundle's own event fires.
    threads
        By default, all cores.

    Examples
    --------
    >>> from cellcue.bundle import load_bundle
    >>> from cellcue.sim import Specimen
    >>> pipeline = Pipeline(load_bundle())
    >>> pixels = Specimen(shape=(200, 200), nuclei=8).frame(0).pixels
    >>> result = pipeline.process(Frame("well-1", seq=0, time_s=0.0, pixels=pixels))
    >>> result.status, len(result.cells) > 0, result.triggers
    ('ok', True, ())
    """

    def __init__(
        self, bundle: Bundle, settings: PipelineSettings | None = None, threads: int | None = None
    ) -> None:
        self._threads = threads
        self._positions = Positions()
        self._channels = Channels((), None, None)
        self.reconfigure(bundle, settings or PipelineSettings())

    def reconfigure(self, bundle: Bundle, settings: PipelineSettings) -> None:
        """Swap the bundle and settings and keep the tracks, or raise and change nothing."""
        rules = settings.rules_for(bundle.default_events)
        for rule in rules:
            check_names(rule, bundle)
        self._channels = Channels(rules, settings.channels, self._channels)
        self.bundle, self.settings, self.rules = bundle, settings, rules

    def inherit(self, frame: Frame, inheritance: Inheritance) -> None:
        """Before `frame` is processed, count what an earlier daemon fired as fired here."""
        self._positions.inherit(frame, inheritance)

    def process(
        self, frame: Frame, hold: str | None = None, masks: bool = False, gate: Gate | None = None
    ) -> FrameResult:
        """Classify every nucleus of `frame` and return the triggers that it causes.

        With a `hold`, such as "disarmed", every trigger is held back for that reason. `gate` is
        called with each trigger that is about to fire, and may return a reason to hold it back.
        """
        bundle, settings = self.bundle, self.settings
        try:
            self._channels.check(frame)
            position = self._positions.admit(frame, bundle.channel_count)
            with thread_limit(self._threads):
                verdict, ahead = self._judge(frame, position)
                if verdict.flaw:
                    return self._pass_over(frame, position, verdict.flaw, masks)
                position.forget_what_changed(verdict)
                if bundle.needs_nuclei:
                    nuclei = self._find_nuclei(frame, position, ahead)
                    seen = self._with_nuclei(frame, position, nuclei, verdict.shift_px)
                else:
                    seen = self._without_nuclei(frame, position, verdict.shift_px)
        except Refusal as refusal:
            return FrameResult(
                frame.position, frame.seq, frame.time_s, refusal.status, str(refusal)
            )
        step, events, measured, lacks_nuclei = seen
        events = hold_doubtful(events, verdict, lacks_nuclei)
        if frame.follow:
            step, events = position.follower.identify(frame, step, events)
        # No trigger waits for the channels' measurements, unless a rule reads them.
        sound = position.exposures.screen(frame.planes, step, measured, self._channels.measures)
        cells_hold = hold_of_cells(frame, bundle, lacks_nuclei)
        triggers = position.rules.fire(
            self.rules, sound, events, frame, settings.calibration, hold, gate, cells_hold
        )
        return FrameResult(
            frame.position,
            frame.seq,
            frame.time_s,
            cells=replace(step.cells, measurements=measured()),
            triggers=tuple(trigger for trigger in triggers if not trigger.held_back),
            held_back=tuple(trigger for trigger in triggers if trigger.held_back),
            masks=_masks(frame, step) if masks else None,
            diameter_px=position.diameter.diameter_px if bundle.needs_nuclei else step.diameter_px,
            shift_px=step.shift_px,
            events=tuple(events),
            warning=NOT_NUCLEI_WARNING if lacks_nuclei else None,
            followed=position.follower.sighting(frame, settings.calibration),
            clips=position.detectors.clips(triggers),
        )

    def warm_up(self) -> None:
        """Compile every kernel that a frame can need, so that the first one is not late."""
        scratch = Pipeline(self.bundle, self.settings.model_copy(update={"diameter": None}))
        scratch._channels = Channels((), None, None)  # These frames have no reporters.
        for frame in warm_up_frames(self.bundle.channel_count):
            scratch.process(frame)
            if self.bundle.needs_nuclei:  # A cascade may have settled every cell of the frame.
                self.bundle.classify_at(frame.planes, [0.0], [0.0], self.bundle.diameter_px)
            else:  # The journal cuts them for any trigger.
                cut_vignettes(frame.planes, np.zeros(1), np.zeros(1), self.bundle.crop_px)
        judge.warm_up()
        places.warm_up()
        if any(isinstance(rule.condition, Measure) for rule in self.rules):
            crossings.warm_up()

    def _judge(self, frame: Frame, position: Position) -> tuple[judge.Verdict, Nuclei | None]:
        """Most frames are sound, so one is judged on a core that its segmentation leaves idle."""
        verdict = partial(position.judge.judge, frame, self.settings.calibration)
        if not (self.bundle.needs_nuclei and frame.planes[0].size >= _PIXELS_WORTH_A_THREAD):
            return verdict(), None
        scored = position.diameter.score_ahead(self.bundle.segmenter, frame)
        judged = alongside(verdict)
        ahead = scored.nuclei() if scored else None
        return judged(), ahead

    def _pass_over(self, frame: Frame, position: Position, flaw: str, masks: bool) -> FrameResult:
        columns = self._channels.of_no_cells(frame) if self.bundle.needs_nuclei else {}
        return FrameResult(
            frame.position,
            frame.seq,
            frame.time_s,
            cells=replace(Cells.none(self.bundle.classes), measurements=columns),
            masks=_masks(frame, None) if masks else None,
            diameter_px=position.diameter.diameter_px,
            flaw=flaw,
        )

    def _with_nuclei(
        self, frame: Frame, position: Position, nuclei: Nuclei, shift_px: Pair | None
    ) -> _Seen:
        """Tracks and divisions need no classes, so other cores classify and measure meanwhile."""
        bundle, tracker = self.bundle, position.tracker
        beside = alongside if len(nuclei) >= _NUCLEI_WORTH_A_THREAD else later
        places = nuclei.image, nuclei.x_px, nuclei.y_px, nuclei.diameter_px
        classified = beside(partial(bundle.classifier.classify_nuclei, frame.planes, *places))
        is_transmitted = position.modality.begin_vote(frame.planes[0], nuclei.diameter_px, beside)
        measured = self._channels.begin_measuring(frame, nuclei, beside)
        step = tracker.advance(nuclei, bundle.classes, bundle.roles, frame.time_s, shift_px)
        events = self._detect(frame, step, position, needs_classes=False)
        step = tracker.conclude(tracker.divide(step, events), classified(), frame.time_s)
        events += self._detect(frame, step, position, needs_classes=True)
        return _Seen(step, events, measured, is_transmitted())

    def _without_nuclei(self, frame: Frame, position: Position, shift_px: Pair | None) -> _Seen:
        """All that a taught detector needs: its scale, and how far the field has moved."""
        position.tracker.forget()
        view = self.bundle.detectors[0].entry.view
        assert view
        diameter_px = self.settings.diameter or view.diameter_in(frame)
        cells = Cells.none(self.bundle.classes)
        step = Step(cells, cells.track, diameter_px, shift_px or (0.0, 0.0))
        return _Seen(step, self._detect(frame, step, position, needs_classes=False), dict, False)

    def _detect(
        self, frame: Frame, step: Step, position: Position, needs_classes: bool
    ) -> list[Event]:
        detectors = position.detectors.of(self.bundle, needs_classes)
        return [event for detector in detectors for event in detector.detect(frame, step)]

    def _find_nuclei(self, frame: Frame, position: Position, ahead: Nuclei | None) -> Nuclei:
        given_px = frame.follow.diameter_px if frame.follow else self.settings.diameter
        nuclei = position.diameter.find_nuclei(self.bundle.segmenter, frame, given_px, ahead)
        if len(nuclei) > limits.MAX_OBJECTS_PER_FRAME:
            raise Refusal(
                "rejected",
                f"{len(nuclei)} objects, more than the limit of {limits.MAX_OBJECTS_PER_FRAME}: "
                "check the diameter",
            )
        return nuclei


def _masks(frame: Frame, step: Step | None) -> np.ndarray:
    if step and step.matching:
        return step.matching.nuclei.masks()
    return np.zeros(frame.pixels.shape[-2:], np.int32)
