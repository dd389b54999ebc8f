"""The verdict on each frame of a position."""

import statistics
from collections import deque
from typing import NamedTuple

from cellcue.calibration.stage import StageCalibration
from cellcue.core.frame import Frame
from cellcue.vision.quality import doubles, flaws
from cellcue.vision.quality.cadence import Cadence, is_overdue
from cellcue.vision.quality.look import LEAST_SIDE_PX, Look, look_at
from cellcue.vision.quality.matching import Correlations, likeness
from cellcue.vision.quality.registration import Pair, StageMove, register, stage_move

_LIKENESSES_KEPT = 5
_FIRST_LIKENESS = 0.6
_IN_PLACE_SHARE = 0.85  # Of the usual likeness. Under it, a shift is looked for.
_UNRELATED_SHARE = 0.4
_LEAST_TELLING_LIKENESS = 0.45
_LEAST_TELLING_THINGS = 12
# So fast and so steady, even one cell changes as little from frame to frame as a crowd does.
_CALM_S = 20.0
_CALM_LIKENESS = 0.85
_CALM_THINGS = 20.0
# A change is the new normal once so many frames agree on it, or after so many in any case.
_LASTING_FRAMES = 3
_LASTING_CALM_FRAMES = 5
_LASTING_MOVE_FRAMES = 2
_MOST_FLAWED_FRAMES = 8
_SUSPECT_GAIN = 0.25
_SUSPECT_GRAIN_SHARE = 0.75
_UNRELATED_OF_ONE_THING = 2.5
_SAME_PIXEL_SIZE = 0.02
_MENDED_AT_ONCE = (flaws.BLURRED, flaws.DOUBLED, flaws.HALF_READ, flaws.TORN, flaws.SATURATED)


class Verdict(NamedTuple):
    """With a `flaw`, the frame must change nothing. The rest is for a sound frame.

    `shift_px` is the field's (x, y) move since the last sound frame, or None if none was seen.
    `new_look` says that earlier pixels cannot be compared with these, `new_place` that earlier
    tracks and sizes mean nothing here, and `overdue` that an event seen now cannot be timed.
    """

    flaw: str | None = None
    shift_px: Pair | None = None
    new_look: bool = False
    new_place: bool = False
    overdue: bool = False


class _Seen(NamedTuple):
    look: Look
    time_s: float
    stage_um: Pair | None
    pixel_size_um: float | None


class _Comparison(NamedTuple):
    """`past_flaw` is what the earlier frame has, if the later one is taken for sound."""

    flaw: str | None
    past_flaw: str | None
    shift_px: Pair | None
    likeness: float


class Judge:
    """Compares each frame of one position with the last sound one."""

    def __init__(self) -> None:
        self._cadence = Cadence()
        self._sound: _Seen | None = None
        self._sound_count = 0
        self._likenesses: deque[float] = deque(maxlen=_LIKENESSES_KEPT)
        self._flawed: _Seen | None = None
        self._flawed_count = 0
        self._agreeing_count = 0

    def judge(self, frame: Frame, calibration: StageCalibration | None = None) -> Verdict:
        """Only the first channel is looked at."""
        usual_s = self._cadence.usual_s(frame.seq, frame.time_s)
        plane = frame.planes[0]
        if min(plane.shape) < LEAST_SIDE_PX:
            return Verdict()
        now = _Seen(look_at(plane), frame.time_s, frame.stage_um, frame.pixel_size_um)
        if flaws.is_blank(now.look):
            return Verdict(flaws.BLANK)
        past = self._sound
        if past is None:
            return self._accept(now, Verdict())
        move = stage_move(past.stage_um, frame, calibration)
        if not _same_optics(past, now):
            return self._accept(now, Verdict(new_look=True, new_place=True))
        found = self._compare(past, now, move)
        is_smoother = now.look.grain < _SUSPECT_GRAIN_SHARE * past.look.grain
        if not found.flaw and is_smoother and doubles.repeats_its_grain(plane):
            found = found._replace(flaw=flaws.DOUBLED)
        overdue = is_overdue(now.time_s - past.time_s, usual_s)
        is_first_bad = self._sound_count == 1 and found.past_flaw in _MENDED_AT_ONCE
        if found.flaw is None and not is_first_bad:
            self._likenesses.append(found.likeness)
            new_look = found.past_flaw is not None
            return self._accept(now, Verdict(None, found.shift_px, new_look, overdue=overdue))
        was_sent_away = found.flaw == flaws.MOVED and move is not None
        if not (is_first_bad or was_sent_away or self._has_lasted(now, found.flaw)):
            return Verdict(found.flaw)
        if found.flaw == flaws.MOVED:
            self._likenesses.append(found.likeness)
        is_lost = found.flaw == flaws.MOVED and found.shift_px is None
        new_place = is_lost or self._sound_count == 1
        return self._accept(now, Verdict(None, found.shift_px, True, new_place, overdue))

    def _accept(self, now: _Seen, verdict: Verdict) -> Verdict:
        self._sound_count = 1 if verdict.new_place else self._sound_count + 1
        self._sound, self._flawed, self._flawed_count = now, None, 0
        return verdict

    def _has_lasted(self, now: _Seen, flaw: str | None) -> bool:
        """Note a flawed frame, and say whether its look has become the normal one."""
        last, self._flawed = self._flawed, now
        agrees = last is not None and self._compare(last, now, None)[:2] == (None, None)
        self._agreeing_count = self._agreeing_count + 1 if agrees else 1
        self._flawed_count += 1
        is_fast = last is not None and now.time_s - last.time_s <= _CALM_S
        needed = _LASTING_CALM_FRAMES if is_fast else _LASTING_FRAMES
        if flaw == flaws.MOVED or self._sound_count == 1:
            needed = _LASTING_MOVE_FRAMES
        most = min(_MOST_FLAWED_FRAMES, self._sound_count + _LASTING_FRAMES)
        return self._agreeing_count >= needed or self._flawed_count >= most

    def _compare(self, earlier: _Seen, later: _Seen, move: StageMove | None) -> _Comparison:
        past, now = earlier.look, later.look
        usual = statistics.median(self._likenesses or [_FIRST_LIKENESS])
        is_steady = usual > _CALM_LIKENESS
        is_calm = is_steady and later.time_s - earlier.time_s <= _CALM_S
        least_things = _CALM_THINGS if is_calm else 1.0
        things = max(min(past.things, now.things), least_things)
        alike, gain = likeness(past.sketch, now.sketch), flaws.sketch_gain(now, past)
        shift_px = guess_px = None
        is_doubled = was_doubled = False
        is_near = True
        in_place = alike >= _IN_PLACE_SHARE * (usual if self._likenesses else 1.0)
        if move or not in_place or abs(gain) > _SUSPECT_GAIN:
            maps = Correlations(past.sketch, now.sketch)
            if abs(gain) > _SUSPECT_GAIN:
                is_doubled = doubles.has_echo(maps.within_after, maps.within_before, things)
                is_doubled = is_doubled or (is_steady and doubles.is_two_copies(maps))
                was_doubled = gain > 0 and doubles.has_echo(
                    maps.within_before, maps.within_after, things
                )
        if move or not in_place:
            match = register(past, now, maps, move)
            is_near = match.is_near or maps.best_nearby() > min(_UNRELATED_SHARE * usual, _UNRELATED_OF_ONE_THING / things**0.5)
            if match.is_sure:
                shift_px, alike = match.shift_px, match.correlation
            elif move and move.shift_px and _overlaps(move.shift_px, now):
                shift_px, alike = move.shift_px, usual
            elif match.correlation > max(_LEAST_TELLING_LIKENESS, _IN_PLACE_SHARE * usual):
                guess_px = match.shift_px

        x, y = shift_px or (0.0, 0.0)
        flaw = flaws.flaw_of(now, past, (x, y), max(past.bright_things, least_things))
        past_flaw = flaws.flaw_of(past, now, (-x, -y), max(now.bright_things, least_things))
        can_tell = things >= _LEAST_TELLING_THINGS and usual >= _LEAST_TELLING_LIKENESS
        is_elsewhere = shift_px is None and (
            (can_tell and not is_near) or bool(move and move.shift_px)
        )
        if is_elsewhere and flaw not in (flaws.DARK, flaws.GLARE, flaws.SATURATED):
            return _Comparison(flaws.MOVED, None, guess_px, alike)
        return _Comparison(
            flaw or (flaws.DOUBLED if is_doubled else None),
            past_flaw or (flaws.DOUBLED if was_doubled else None),
            shift_px,
            alike,
        )


def _same_optics(past: _Seen, now: _Seen) -> bool:
    before_um, after_um = past.pixel_size_um, now.pixel_size_um
    is_rescaled = before_um and after_um and abs(after_um / before_um - 1) > _SAME_PIXEL_SIZE
    return past.look.shape == now.look.shape and not is_rescaled


def _overlaps(shift_px: Pair, look: Look) -> bool:
    return abs(shift_px[0]) < look.shape[1] and abs(shift_px[1]) < look.shape[0]
