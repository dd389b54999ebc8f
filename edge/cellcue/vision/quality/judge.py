"""The verdict on each frame of a position."""

import statistics
from collections import deque
from typing import NamedTuple

import numpy as np

from cellcue.calibration.stage import StageCalibration
from cellcue.core.frame import Frame
from cellcue.vision.quality import doubles, flaws
from cellcue.vision.quality.cadence import Cadence, is_overdue
from cellcue.vision.quality.comparison import FAST_S, Comparison, compare
from cellcue.vision.quality.look import LEAST_SIDE_PX, Look, look_at
from cellcue.vision.quality.registration import Pair, StageMove, stage_move

_LIKENESSES_KEPT = 5
# A change is the new normal once so many frames agree on it, or after so many in any case.
_LASTING_FRAMES = 3
_LASTING_FAST_FRAMES = 5
_LASTING_MOVE_FRAMES = 2
_MOST_FLAWED_FRAMES = 8
_SUSPECT_GRAIN_SHARE = 0.75
_SAME_PIXEL_SIZE = 0.02
# Of two frames that differ in light, either may be the good one. Not so with these.
_PLAINLY_WORSE = (flaws.BLURRED, flaws.DOUBLED, flaws.HALF_READ, flaws.TORN, flaws.SATURATED)


class Verdict(NamedTuple):
    """With a `flaw`, the frame must change nothing. The rest is for a sound frame.

    `shift_px` is the field's (x, y) move since the last sound frame, or None if none was seen.
    `new_look` says that earlier pixels cannot be compared with these, `new_place` that earlier
    tracks mean nothing here, and `overdue` that an event seen now cannot be timed. `bad_start`
    says that the one frame before was the odd one out, so that nothing learnt from it holds.
    """

    flaw: str | None = None
    shift_px: Pair | None = None
    new_look: bool = False
    new_place: bool = False
    overdue: bool = False
    bad_start: bool = False


_BAD_START = Verdict(new_look=True, new_place=True, bad_start=True)


class _Seen(NamedTuple):
    look: Look
    time_s: float
    stage_um: Pair | None


class _Optics(NamedTuple):
    shape: tuple[int, ...]
    pixel_size_um: float | None

    def is_like(self, other: "_Optics") -> bool:
        mine, theirs = self.pixel_size_um, other.pixel_size_um
        is_rescaled = mine and theirs and abs(theirs / mine - 1) > _SAME_PIXEL_SIZE
        return self.shape == other.shape and not is_rescaled


class Judge:
    """Compares the first channel of each frame of one position with the last sound one."""

    def __init__(self) -> None:
        self._cadence = Cadence()
        self._optics: _Optics | None = None
        self._likenesses: deque[float] = deque(maxlen=_LIKENESSES_KEPT)
        self._sound: _Seen | None = None
        self._sound_count = 0
        self._flawed: _Seen | None = None
        self._flawed_count = 0
        self._agreeing_count = 0

    def judge(self, frame: Frame, calibration: StageCalibration | None = None) -> Verdict:
        usual_s, plane = self._cadence.usual_s(frame.seq, frame.time_s), frame.planes[0]
        now = None
        # Labels that come with a frame are taken as they are, whatever its pixels.
        if min(plane.shape) >= LEAST_SIDE_PX and frame.labels is None:
            now = _Seen(look_at(plane), frame.time_s, frame.stage_um)
            if flaws.is_blank(now.look):
                return Verdict(flaws.BLANK)
        before, self._optics = self._optics, _Optics(plane.shape, frame.pixel_size_um)
        if before and not before.is_like(self._optics):
            self._likenesses.clear()
            return self._accept(now, Verdict(new_look=True, new_place=True))
        if now is None or (past := self._sound) is None:
            return self._accept(now, Verdict())

        move = stage_move(past.stage_um, frame, calibration)
        found = self._compare(past, now, move)
        is_smoother = now.look.grain < _SUSPECT_GRAIN_SHARE * past.look.grain
        flaw = found.flaw
        if not flaw and is_smoother and doubles.repeats_its_grain(plane):
            flaw = flaws.DOUBLED
        overdue = is_overdue(now.time_s - past.time_s, usual_s)
        if self._sound_count == 1 and found.past_flaw in _PLAINLY_WORSE:
            return self._accept(now, _BAD_START)
        if flaw is None:
            self._likenesses.append(found.likeness)
            new_look = found.past_flaw is not None
            return self._accept(now, Verdict(None, found.shift_px, new_look, overdue=overdue))
        has_moved = flaw == flaws.MOVED
        if not ((has_moved and move) or self._has_lasted(now, has_moved)):
            return Verdict(flaw)
        if has_moved:  # In case its frames never do resemble each other.
            self._likenesses.append(found.likeness)
        elif self._sound_count == 1:
            return self._accept(now, _BAD_START)
        new_place = has_moved and found.shift_px is None
        return self._accept(now, Verdict(None, found.shift_px, True, new_place, overdue))

    def _compare(self, past: _Seen, now: _Seen, move: StageMove | None = None) -> Comparison:
        usual = statistics.median(self._likenesses) if self._likenesses else None
        return compare(past.look, now.look, now.time_s - past.time_s, usual, move)

    def _accept(self, now: _Seen | None, verdict: Verdict) -> Verdict:
        self._sound_count = 1 if verdict.new_place else self._sound_count + 1
        self._sound, self._flawed, self._flawed_count = now, None, 0
        return verdict

    def _has_lasted(self, now: _Seen, has_moved: bool) -> bool:
        """Note a flawed frame, and say whether its look has become the normal one."""
        last, self._flawed = self._flawed, now
        needed, agrees = _LASTING_FRAMES, False
        if last:
            found = self._compare(last, now)
            agrees = not (found.flaw or found.past_flaw)
            needed = _LASTING_FAST_FRAMES if now.time_s - last.time_s <= FAST_S else needed
        if has_moved or self._sound_count == 1:
            needed = _LASTING_MOVE_FRAMES
        self._agreeing_count = self._agreeing_count + 1 if agrees else 1
        self._flawed_count += 1
        most = min(_MOST_FLAWED_FRAMES, self._sound_count + _LASTING_FRAMES)
        return self._agreeing_count >= needed or self._flawed_count >= most


def warm_up() -> None:
    """Compile the kernels that compare two frames."""
    judge, ramp = Judge(), np.arange(LEAST_SIDE_PX, dtype=np.uint16) ** 2
    for seq, gain in enumerate((1, 1, 0)):
        judge.judge(Frame("warm-up", seq, float(seq), gain * np.add.outer(ramp, ramp)))
