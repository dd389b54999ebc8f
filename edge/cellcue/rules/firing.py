"""The one place where a trigger is decided: live, after a restart, and in a replay."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from cellcue.calibration.stage import StageCalibration
from cellcue.core.frame import Frame
from cellcue.core.results import Event, Trigger
from cellcue.rules.conditions import new_watcher, subject
from cellcue.rules.history import PositionHistory
from cellcue.rules.repeats import FrameTimes, Repeats
from cellcue.rules.schema import OnEvent, Rule
from cellcue.rules.watching import Watcher
from cellcue.tracking.tracker import Step
from cellcue.vision.focus import sharpest_z_um

# Has the last word on a trigger that no limit stops: a reason to hold it back, or None to fire it.
Gate = Callable[[Trigger], str | None]


class _RuleState(NamedTuple):
    watcher: Watcher
    repeats: Repeats


class PositionRules:
    """The rules' memory of one position. `ended` is that of its tracks before a fresh start."""

    def __init__(self, history: PositionHistory, ended: "PositionRules | None" = None) -> None:
        self._history = history
        self._times = FrameTimes()
        self._rules: tuple[Rule, ...] | None = None
        self._states: dict[tuple[object, ...], _RuleState] = {}
        self._ended_s: float = ended._times.latest_s if ended else 0.0
        self._ended_states: dict[tuple[object, ...], _RuleState] = ended._states if ended else {}

    def fire(
        self,
        rules: tuple[Rule, ...],
        step: Step,
        events: list[Event],
        frame: Frame,
        calibration: StageCalibration | None = None,
        hold: str | None = None,
        gate: Gate | None = None,
        cells_hold: str | None = None,
    ) -> list[Trigger]:
        """Each rule's candidates, best first, whether they fire or are held back.

        `cells_hold` holds back all rules but those on events, which carry their own reasons.
        """
        self._times.add(frame.time_s)
        if rules is not self._rules:
            self._adopt(rules, frame.time_s)
        triggers = []
        for rule, (watcher, repeats) in zip(rules, self._states.values(), strict=True):
            repeats.advance(step, frame, calibration)
            candidates = watcher.candidates(rule, step, events, frame.time_s)
            fired_in_frame = 0
            for candidate in sorted(candidates, key=lambda candidate: -candidate.confidence):
                if not _applies(rule, candidate, frame):
                    continue
                if not repeats.is_news(candidate, rule.min_confidence):
                    continue
                trigger = _trigger(rule, candidate, frame, calibration, step.diameter_px)
                if reason := (
                    _unfit(rule, candidate, trigger, frame, calibration)
                    or (None if isinstance(rule.condition, OnEvent) else cells_hold)
                    or hold
                    or repeats.objection(trigger)
                    or self._limit_reached(rule, fired_in_frame, frame.time_s)
                    or (gate and gate(trigger))
                ):
                    trigger = replace(trigger, held_back=reason)
                else:
                    fired_in_frame += 1
                    self._count(trigger)
                repeats.note(trigger)
                triggers.append(trigger)
        return triggers

    def _adopt(self, rules: tuple[Rule, ...], time_s: float) -> None:
        """Through a reload, a rule that watches for the same thing remembers what it has seen."""
        states = {}
        for rule in rules:
            key = (rule.name, *subject(rule))
            states[key] = state = self._states.get(key) or _RuleState(
                new_watcher(rule), Repeats(rule, self._history, self._times)
            )
            if ended := self._ended_states.get(key):
                state.repeats.take_over(ended.repeats, max(self._ended_s - time_s, 0))
        self._rules, self._states, self._ended_states = rules, states, {}

    def _limit_reached(self, rule: Rule, fired_in_frame: int, time_s: float) -> str | None:
        here = self._history[rule.name]
        for name, cap, count in (
            ("max_per_run", rule.max_per_run, self._history.run[rule.name].count),
            ("max_per_position", rule.max_per_position, here.count),
            ("max_per_frame", rule.max_per_frame, fired_in_frame),
        ):
            if cap is not None and count >= cap:
                return name
        return "cooldown_s" if here.has_fired_within(rule.cooldown_s, time_s) else None

    def _count(self, trigger: Trigger) -> None:
        self._history.run[trigger.rule].count += 1
        here = self._history[trigger.rule]
        here.count, here.last_s = here.count + 1, trigger.time_s


def _applies(rule: Rule, candidate: Event, frame: Frame) -> bool:
    """A bystander is passed over without a trace, as it may be followed itself."""
    is_bystander = frame.follow is not None and candidate.track != frame.follow.track
    return not is_bystander and (frame.rules is None or rule.name in frame.rules)


def _trigger(
    rule: Rule,
    candidate: Event,
    frame: Frame,
    calibration: StageCalibration | None,
    diameter_px: float,
) -> Trigger:
    _, track, x_px, y_px, confidence, evidence, *_ = candidate
    stage_um = calibration and calibration.to_stage_um(x_px, y_px, frame)
    z_um = (
        sharpest_z_um(frame.stack[0], frame.z_um, x_px, y_px, diameter_px) if frame.z_um else None
    )
    return Trigger(
        *(rule.name, frame.position, frame.seq, frame.time_s, track),
        *(round(x_px, 2), round(y_px, 2), round(confidence, 4), evidence),
        x_um=round(stage_um[0], 3) if stage_um else None,
        y_um=round(stage_um[1], 3) if stage_um else None,
        z_um=z_um and round(z_um, 3),
    )


def _unfit(
    rule: Rule,
    candidate: Event,
    trigger: Trigger,
    frame: Frame,
    calibration: StageCalibration | None,
) -> str | None:
    """Why the candidate could not fire, whatever else has fired."""
    if candidate.confidence < rule.min_confidence:
        return "min_confidence"
    height_px, width_px = frame.pixels.shape[-2:]
    x_px, y_px = candidate.x_px, candidate.y_px
    margin_px = min(x_px, y_px, width_px - 1 - x_px, height_px - 1 - y_px)
    if max(margin_px, 0) < rule.edge_margin_px:
        return "edge_margin_px"
    x_um, y_um = trigger.x_um, trigger.y_um
    if calibration and x_um is not None and y_um is not None:
        return candidate.held_back if calibration.within_travel(x_um, y_um) else "travel"
    return candidate.held_back
