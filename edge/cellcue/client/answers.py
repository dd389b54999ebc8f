"""A result as a sender gets it, from a daemon or from a pipeline in its own process."""

from collections.abc import Iterable
from typing import Any

from cellcue.client.controller import LiveSettings
from cellcue.core.frame import Frame
from cellcue.core.results import FrameResult
from cellcue.core.wire import WIRE_VERSION
from cellcue.pipeline import Pipeline
from cellcue.rules.schema import OnEvent

# The share of a rule's `min_confidence` from which its event seems to be starting.
_NEAR_SHARE = 0.2

Answer = dict[str, Any]

# The keys that every answer has, apart from `cells`.
BLANK: Answer = {
    "v": WIRE_VERSION,
    "position": None,
    "seq": None,
    "triggers": [],
    "held_back": [],
}


def outline(frame: Frame, result: FrameResult) -> Answer:
    optional = {
        "run": frame.run,
        "reason": result.reason,
        "flaw": result.flaw,
        "warning": result.warning,
    }
    return {
        "position": result.position,
        "seq": result.seq,
        "time_s": result.time_s,
        "status": result.status,
    } | {key: value for key, value in optional.items() if value is not None}


def answer(
    frame: Frame,
    result: FrameResult,
    fired_ids: Iterable[int],
    held_ids: Iterable[int],
    pipeline: Pipeline,
    settings: LiveSettings,
) -> Answer:
    """What became of a frame that `pipeline` has processed, apart from its cells."""
    fired = zip(result.triggers, fired_ids, strict=True)
    held = zip(result.held_back, held_ids, strict=True)
    calibration = settings.calibration
    told = outline(frame, result) | {
        "triggers": [trigger.fields(number) for trigger, number in fired],
        "held_back": [t.fields(number) | {"reason": t.held_back} for t, number in held],
        "diameter_px": result.diameter_px and float(result.diameter_px),
        "calibrated": bool(calibration and calibration.to_stage_um(0.0, 0.0, frame)),
        "dry_run": settings.dry_run,
    }
    if frame.pulse_on_request:
        told["controller"] = bool(settings.serial) and not settings.dry_run
    if frame.rules is not None:
        told["rules"] = [rule.name for rule in pipeline.rules]
    if result.followed:
        told["followed"] = result.followed.fields() | {
            "event_near": _is_near(frame, result, pipeline)
        }
    is_unnamed = not (frame.channels or settings.channels or frame.z_um)
    if is_unnamed and result.status == "ok" and len(frame.planes) > pipeline.bundle.channel_count:
        told["warning"] = (
            f"its {len(frame.planes)} planes were read as channels: give channels if they are, "
            "or z_um if they are a z-stack"
        )
    return told


def _is_near(frame: Frame, result: FrameResult, pipeline: Pipeline) -> bool:
    """Whether the followed cell shows signs of an event for which a rule waits."""
    return any(
        event.name == rule.condition.event and event.confidence >= _NEAR_SHARE * rule.min_confidence
        for rule in pipeline.rules
        if isinstance(rule.condition, OnEvent) and (frame.rules is None or rule.name in frame.rules)
        for event in result.events
        if frame.follow and event.track == frame.follow.track
    )
