"""One frame against an earlier one: where it lies, and which of the two is flawed."""

from typing import NamedTuple

from cellcue.vision.quality import doubles, flaws
from cellcue.vision.quality.look import Look
from cellcue.vision.quality.matching import Correlations, likeness
from cellcue.vision.quality.registration import Pair, StageMove, register

_FIRST_LIKENESS = 0.6  # Assumed until two frames have been compared.
_IN_PLACE_SHARE = 0.85  # Of the usual likeness. Under it, a shift is looked for.
_SUSPECT_GAIN = 0.25  # Over it, a double exposure is looked for.
_GHOST_GAIN = -0.4
_STILL_LIKENESS = 0.78
_RELATED_LIKENESS = 0.4
_LEAST_TELLING_CLARITY = 3.0
_LEAST_TELLING_SIDE = 8
_LEAST_TELLING_LIKENESS = 0.45
_LEAST_TELLING_THINGS = 12
# So fast and so steady, even one cell changes as little from frame to frame as a crowd does.
FAST_S = 20.0
_STEADY_LIKENESS = 0.85
_CALM_THINGS = 20.0


class Comparison(NamedTuple):
    """`past_flaw` is what the earlier frame has, if the later one is taken for sound.

    With the flaw `MOVED`, a `shift_px` is only a guess. `likeness` is after the shift.
    """

    flaw: str | None
    past_flaw: str | None
    shift_px: Pair | None
    likeness: float


class _Place(NamedTuple):
    shift_px: Pair | None
    likeness: float
    is_lost: bool = False


def compare(
    past: Look, now: Look, elapsed_s: float, usual: float | None, move: StageMove | None = None
) -> Comparison:
    """`usual` is the likeness that this position's frames have had, one to the next."""
    is_steady = (usual or 0.0) > _STEADY_LIKENESS
    least_things = _CALM_THINGS if is_steady and elapsed_s <= FAST_S else 1.0
    things = max(min(past.things, now.things), least_things)
    maps = Correlations(past.sketch, now.sketch)
    place = _Place(None, likeness(past.sketch, now.sketch))
    if move or place.likeness < _IN_PLACE_SHARE * (usual or 1.0):
        place = _locate(past, now, maps, move, things, usual or _FIRST_LIKENESS)

    x, y = place.shift_px or (0.0, 0.0)
    flaw = flaws.flaw_of(now, past, (x, y), max(past.bright_things, least_things))
    if place.is_lost and flaw not in (flaws.DARK, flaws.GLARE, flaws.SATURATED):
        return Comparison(flaws.MOVED, None, place.shift_px, place.likeness)
    past_flaw = flaws.flaw_of(past, now, (-x, -y), max(now.bright_things, least_things))
    if abs(gain := flaws.sketch_gain(now, past)) > _SUSPECT_GAIN:
        before, after = maps.within_before, maps.within_after
        is_still = is_steady and place.likeness > _STILL_LIKENESS and gain < _GHOST_GAIN
        if doubles.has_echo(after, before, things, is_still) or (
            is_steady and doubles.is_two_copies(maps, things)
        ):
            flaw = flaw or flaws.DOUBLED
        elif gain > 0 and doubles.has_echo(before, after, things):
            past_flaw = past_flaw or flaws.DOUBLED
    return Comparison(flaw, past_flaw, None if place.is_lost else place.shift_px, place.likeness)


def _locate(
    past: Look, now: Look, maps: Correlations, move: StageMove | None, things: float, usual: float
) -> _Place:
    match, in_place = register(past, now, maps, move), float(maps.across[maps.middle])
    if match.is_sure:
        return _Place(match.shift_px, match.correlation)
    if move and move.shift_px:
        (x, y), (height, width) = move.shift_px, now.shape
        overlaps = abs(x) < width and abs(y) < height
        return _Place(move.shift_px, usual) if overlaps else _Place(None, usual, is_lost=True)
    can_tell = (
        things >= _LEAST_TELLING_THINGS
        and usual >= _LEAST_TELLING_LIKENESS
        and past.sketch_clarity >= _LEAST_TELLING_CLARITY
        and min(now.outline.shape) >= _LEAST_TELLING_SIDE
    )
    # Cells that have divided or wandered are still about where they were.
    if not can_tell or likeness(past.outline, now.outline) > _RELATED_LIKENESS:
        return _Place(None, in_place)
    is_likely = match.correlation > max(_LEAST_TELLING_LIKENESS, _IN_PLACE_SHARE * usual)
    return _Place(match.shift_px if is_likely else None, in_place, is_lost=True)
