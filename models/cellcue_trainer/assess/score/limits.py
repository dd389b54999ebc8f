"""What a replay would fire with another `min_confidence`."""

from collections import defaultdict
from pathlib import Path

from cellcue.replay.sightings import SIGHTINGS_FILE, Sightings, decide_again, read_sightings
from cellcue.rules.schema import OnEvent
from cellcue_trainer.assess.score.replayed import Replayed, ReplayedTrigger

_LIMITS = (*(step / 20 for step in range(1, 20)), 0.98, 0.99)


def why_not_predicted(replayed: Replayed) -> str | None:
    if (rule := replayed.rule_in_use) is None:
        return "This replay is an earlier release's. Replay again to see other limits."
    if not isinstance(rule.condition, OnEvent):
        return (
            "This rule is not on an event, so another limit changes which cells it sees and when. "
            "Replay with that limit to score it."
        )
    return None


def triggers_by_limit(replayed: Replayed) -> dict[float, list[ReplayedTrigger]]:
    """Each limit's triggers, from every sighting and through the rule's own caps and cooldown."""
    rule, settings = replayed.rule_in_use, replayed.record.settings
    assert rule and settings and isinstance(rule.condition, OnEvent)
    event = rule.condition.event
    by_recording: dict[Path, list[Sightings]] = defaultdict(list)
    for seen in read_sightings(replayed.folder / SIGHTINGS_FILE):
        own = [sighting for sighting in seen.events if sighting.name.lower() == event]
        origin = replayed.record.positions[seen.position]
        by_recording[origin.recording].append(seen._replace(events=own))
    scored = {position.origin.recording for position in replayed.positions.values()}
    recordings = [by_recording[path] for path in sorted(scored)]
    lowest = min((e.confidence for all_ in recordings for s in all_ for e in s.events), default=1)

    # Below the faintest sighting, all limits are alike.
    first = max((limit for limit in _LIMITS if limit <= lowest), default=0)
    limits = sorted({rule.min_confidence, *(limit for limit in _LIMITS if limit >= first)})
    rules = tuple(
        rule.model_copy(update={"name": repr(limit), "min_confidence": limit}) for limit in limits
    )
    fired: dict[float, list[ReplayedTrigger]] = {limit: [] for limit in limits}
    for frames in recordings:
        for t in decide_again(frames, rules, settings.calibration):
            position = replayed.positions.get(t.position)
            if position and t.seq <= position.seqs[-1]:
                place = t.position, t.seq, t.x_px, t.y_px
                fired[float(t.rule)].append(ReplayedTrigger(0, *place, t.confidence, t.evidence))
    return fired
