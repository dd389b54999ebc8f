"""Turning candidates into triggers, within each rule's limits."""

from collections import Counter
from dataclasses import dataclass, field, replace

from cellcue.calibration.stage import StageCalibration
from cellcue.core.frame import Frame
from cellcue.core.results import Event, Trigger
from cellcue.rules.conditions import Condition, Onsets, class_columns, watch
from cellcue.rules.schema import Rule
from cellcue.tracking.tracker import Step


def check_classes(rules: tuple[Rule, ...], classes: tuple[str, ...]) -> None:
    """Refuse a rule that names a class which the bundle lacks."""
    for rule in rules:
        class_columns(rule, rule.enter + rule.after + rule.stay + rule.count, classes)


@dataclass
class _RuleState:
    condition: Condition
    fired: int = 0
    last_fired_s: float = -float("inf")


@dataclass
class PositionRules:
    """The rules' memory of one position. `fired_in_run` counts by rule over all positions."""

    fired_in_run: Counter[str]
    _states: dict[tuple[object, ...], _RuleState] = field(default_factory=dict)

    def after_restart(self, fired_in_run: Counter[str], clock_step_s: float) -> "PositionRules":
        """The memory for a new run: only that of divisions which are still under way."""
        states = {
            key: _RuleState(state.condition.after_restart(clock_step_s))
            for key, state in self._states.items()
            if isinstance(state.condition, Onsets)
        }
        return PositionRules(fired_in_run, states)

    def fire(
        self,
        rules: tuple[Rule, ...],
        step: Step,
        events: list[Event],
        frame: Frame,
        calibration: StageCalibration | None,
        hold: str | None,
    ) -> list[Trigger]:
        """Each rule's candidates, best first, whether they fire or are held back."""
        # Through a reload, a rule that watches for the same thing remembers what it has offered.
        keys = [(r.name, r.event, r.enter, r.after, r.stay, r.count) for r in rules]
        self._states = {
            key: self._states.get(key) or _RuleState(watch(rule))
            for key, rule in zip(keys, rules, strict=True)
        }
        triggers = []
        for rule, state in zip(rules, self._states.values(), strict=True):
            fired_before = state.fired
            candidates = state.condition.candidates(rule, step, events, frame.time_s)
            for track, x_px, y_px, confidence, evidence in sorted(
                candidates, key=lambda candidate: -candidate.confidence
            ):
                stage_um = calibration and calibration.to_stage_um(x_px, y_px, frame)
                trigger = Trigger(
                    *(rule.name, frame.position, frame.seq, frame.time_s, track),
                    *(round(x_px, 2), round(y_px, 2), round(confidence, 4), evidence),
                    *((round(stage_um[0], 3), round(stage_um[1], 3)) if stage_um else (None, None)),
                )
                height_px, width_px = frame.pixels.shape[-2:]
                margin_px = min(x_px, y_px, width_px - 1 - x_px, height_px - 1 - y_px)
                obstacles = {
                    "min_confidence": confidence < rule.min_confidence,
                    "edge_margin_px": margin_px < rule.edge_margin_px,
                    "travel": calibration and stage_um and not calibration.within_travel(*stage_um),
                    hold: hold,
                    "max_per_run": _reached(self.fired_in_run[rule.name], rule.max_per_run),
                    "max_per_position": _reached(state.fired, rule.max_per_position),
                    "max_per_frame": _reached(state.fired - fired_before, rule.max_per_frame),
                    "cooldown_s": abs(frame.time_s - state.last_fired_s) < rule.cooldown_s,
                }
                reason = next((name for name, applies in obstacles.items() if applies), None)
                if reason is None:
                    state.fired += 1
                    state.last_fired_s = frame.time_s
                    self.fired_in_run[rule.name] += 1
                triggers.append(replace(trigger, held_back=reason))
        return triggers


def _reached(count: int, cap: int | None) -> bool:
    return cap is not None and count >= cap
