"""The mitoses of one position, put together from its frames' events and tracks."""

import math

import numpy as np

from cellcue.bundle.roles import DEATH, MITOTIC_ENTRY, ClassRoles
from cellcue.core.results import Cells, Event, FrameResult
from cellcue.events.detector import ANAPHASE_ONSET, SURE
from cellcue.replay.mitosis import Mitosis, Moment

# Within either of these, a further sighting is of the same onset.
_SAME_ONSET_S = 300.0
_SAME_ONSET_FRAMES = 3
_SAME_ONSET_PX = 20.0  # For an onset that is tied to no cell, if no diameter is known.
# A cell has left mitosis once it has looked like interphase for both of these.
_EXIT_S = 3600.0
_EXIT_FRAMES = 3
# A cell that comes into sight in mitosis has no entry: it is listed after this many frames.
_ARRIVED_IN_MITOSIS_FRAMES = 3

# `first` and `last` count analysed frames from 1, as do `mitotic_from` and `mitotic_last`, which
# bound the latest run of frames in a mitotic class, and `condensed_last`, the latest frame in a
# mitotic or dying one.
_TRACK = np.dtype(
    [
        *((name, np.int32) for name in ("parent", "first", "last")),
        *((name, np.int32) for name in ("mitotic_from", "mitotic_last", "condensed_last")),
        *(("x_px", np.float32), ("y_px", np.float32), ("on_edge", bool), ("died", bool)),
    ],
    align=True,
)


class Lineage:
    """Give `add` each sound frame, then call `finish`. `tracks` is indexed by track."""

    def __init__(self) -> None:
        self.tracks = np.zeros(1, _TRACK)
        self._times_s = [math.nan]
        self._mitoses: list[Mitosis] = []
        self._under_way: dict[int, Mitosis] = {}
        self._ended: dict[int, Mitosis] = {}
        self._births_s: dict[int, float | None] = {}

    def add(self, result: FrameResult, cells: Cells, roles: ClassRoles) -> None:
        now = Moment(len(self._times_s), result.seq, result.time_s)
        self._times_s.append(result.time_s)
        events = [event for event in result.events if event.confidence >= SURE]
        named = [*(event.track for event in events), cells.parent.max(initial=0)]
        self._make_room([*named, cells.track.max(initial=0)])
        adopted = (cells.parent != self.tracks["parent"][cells.track]) & (cells.parent > 0)
        self._follow(cells, roles, now.number)
        for event in events:
            if event.name == MITOTIC_ENTRY:
                self._enter(event.track, now, is_timed=not event.held_back)
            elif event.name == ANAPHASE_ONSET and not self._is_known(event, now, result):
                self._divide(event.track, now, (event.x_px, event.y_px), not event.held_back)
            elif event.name == DEATH:
                self._die(event.track)
        for mother in np.unique(cells.parent[adopted]).tolist():
            self._link(mother, cells, adopted & (cells.parent == mother), now)
        self._note_arrivals(cells, roles, now.number)
        self._note_exits(now)

    def finish(self) -> list[Mitosis]:
        """Every mitosis, in the order in which they came to light."""
        for mitosis in list(self._under_way.values()):
            track = self.tracks[mitosis.track]
            if track["last"] == len(self._times_s) - 1:
                self._end(mitosis).outcome = "movie_ended"
            else:
                self._end(mitosis).outcome = "left_field" if track["on_edge"] else "lost"
        return self._mitoses

    def span_s(self, track: int) -> tuple[float, float]:
        """When the track was first and last seen."""
        return self._times_s[self.tracks["first"][track]], self._times_s[self.tracks["last"][track]]

    def _make_room(self, tracks: list[int]) -> None:
        if (needed := max(tracks) + 1) > len(self.tracks):
            more = np.zeros(2 * needed - len(self.tracks), _TRACK)
            self.tracks = np.concatenate([self.tracks, more])

    def _follow(self, cells: Cells, roles: ClassRoles, number: int) -> None:
        if not len(cells):
            return
        tracks, ids = self.tracks, cells.track
        labels = cells.class_index
        mitotic, condensed = ids[roles.mitotic[labels]], ids[(roles.mitotic | roles.dying)[labels]]
        tracks["condensed_last"][condensed] = number
        was_not = (tracks["mitotic_last"][mitotic] < tracks["last"][mitotic].clip(min=1)).nonzero()
        tracks["mitotic_from"][mitotic[was_not]] = number
        tracks["mitotic_last"][mitotic] = number
        tracks["first"][ids[tracks["first"][ids] == 0]] = number
        tracks["last"][ids] = number
        for name in ("parent", "x_px", "y_px", "on_edge"):
            tracks[name][ids] = getattr(cells, name)

    def _begin(self, track: int, from_s: float) -> Mitosis:
        first = self.tracks["first"][track]
        watched_from_s = self._times_s[first] if first else from_s
        mitosis = Mitosis(track, watched_from_s, from_s, from_s, self._births_s.get(track))
        if track and (earlier := self._ended.get(track)):
            # After a mitosis with no onset, the cell may have divided unseen.
            mitosis.birth_s = earlier.until_s if earlier.onset_is_timed else None
            mitosis.watched_from_s = earlier.until_s
        self._mitoses.append(mitosis)
        self._under_way[track] = mitosis
        return mitosis

    def _end(self, mitosis: Mitosis) -> Mitosis:
        track = self.tracks[mitosis.track]
        if track["mitotic_last"]:
            mitosis.until_s = max(mitosis.from_s, self._times_s[track["mitotic_last"]])
        mitosis.place_px = (float(track["x_px"]), float(track["y_px"]))
        self._ended[mitosis.track] = self._under_way.pop(mitosis.track)
        return mitosis

    def _enter(self, track: int, now: Moment, is_timed: bool) -> None:
        if not track or track in self._under_way or self._has_just_divided(track, now):
            return
        first, mitotic_from = self.tracks[["first", "mitotic_from"]][track].item()
        arrived_in_mitosis = first in (mitotic_from, now.number) and track not in self._ended
        if arrived_in_mitosis and track not in self._births_s:
            self._begin(track, self._times_s[first] if first else now.time_s)
        else:
            self._begin(track, now.time_s).entry = now if is_timed else None

    def _divide(
        self, track: int, now: Moment, place_px: tuple[float, float], is_timed: bool = True
    ) -> None:
        mitotic_from, mitotic_last = self.tracks[["mitotic_from", "mitotic_last"]][track].item()
        was_mitotic = mitotic_last and mitotic_last >= self.tracks["last"][track]
        from_s = self._times_s[mitotic_from] if was_mitotic else now.time_s
        mitosis = self._end(self._under_way.get(track) or self._begin(track, from_s))
        mitosis.onset, mitosis.onset_is_timed = now, is_timed
        last_before_s = max(mitosis.from_s, self._times_s[now.number - 1])
        mitosis.until_s = now.time_s if is_timed else last_before_s
        mitosis.outcome, mitosis.place_px = "divided", place_px
        if mitosis.entry == now:  # The whole mitosis fell between two frames.
            mitosis.entry = None

    def _die(self, track: int) -> None:
        self.tracks["died"][track] = True
        if mitosis := self._under_way.get(track):
            self._end(mitosis).outcome = "died"

    def _link(self, mother: int, cells: Cells, rows: np.ndarray, now: Moment) -> None:
        earlier = self._ended.get(mother)
        if mother in self._under_way or not (earlier and earlier.onset):
            self._divide(
                mother, now, (float(cells.x_px[rows].mean()), float(cells.y_px[rows].mean()))
            )
        mitosis = self._ended[mother]
        for daughter in set(cells.track[rows].tolist()) - {mother, *mitosis.daughters}:
            mitosis.daughters.append(daughter)
            self._births_s[daughter] = mitosis.until_s if mitosis.onset_is_timed else None

    def _has_just_divided(self, track: int, now: Moment) -> bool:
        earlier = self._ended.get(track)
        return earlier is not None and (bool(earlier.daughters) or _is_recent(earlier, now))

    def _is_known(self, onset: Event, now: Moment, result: FrameResult) -> bool:
        if onset.track:
            return self._has_just_divided(onset.track, now)
        reach_px = result.diameter_px or _SAME_ONSET_PX
        for earlier in (mitosis for mitosis in reversed(self._mitoses) if not mitosis.track):
            if not _is_recent(earlier, now):
                break
            if math.dist(earlier.place_px, (onset.x_px, onset.y_px)) < reach_px:
                return True
        return False

    def _note_arrivals(self, cells: Cells, roles: ClassRoles, number: int) -> None:
        first = number + 1 - _ARRIVED_IN_MITOSIS_FRAMES
        if first < 1 or not len(cells):
            return
        arrived = (self.tracks["first"][cells.track] == first) & (cells.parent == 0)
        arrived &= self.tracks["mitotic_from"][cells.track] == first
        arrived &= roles.before_anaphase[cells.class_index] & ~cells.on_edge
        for track in cells.track[arrived].tolist():
            if track not in self._under_way and track not in self._ended:
                self._begin(track, self._times_s[first])

    def _note_exits(self, now: Moment) -> None:
        tracks = np.fromiter(self._under_way, int)
        calm = (self.tracks["last"][tracks] == now.number) & ~self.tracks["on_edge"][tracks]
        calm &= self.tracks["condensed_last"][tracks] <= now.number - _EXIT_FRAMES
        for track in tracks[calm].tolist():
            mitosis, last = self._under_way[track], self.tracks["condensed_last"][track]
            last = max(last, mitosis.entry.number if mitosis.entry else self.tracks["first"][track])
            if now.number - last >= _EXIT_FRAMES and now.time_s - self._times_s[last] >= _EXIT_S:
                self._end(mitosis).outcome = "exited"


def _is_recent(mitosis: Mitosis, now: Moment) -> bool:
    return (onset := mitosis.onset) is not None and (
        now.time_s - onset.time_s <= _SAME_ONSET_S
        or now.number - onset.number <= _SAME_ONSET_FRAMES
    )
