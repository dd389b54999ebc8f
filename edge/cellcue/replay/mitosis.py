"""One row of `divisions.csv`."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

DIVISION_COLUMNS = (
    *("position", "track", "entry_s", "onset_s", "duration_s", "cycle_s", "birth_s"),
    *("daughter_1", "daughter_2", "outcome", "duration_censored", "cycle_censored"),
    *("least_duration_s", "least_cycle_s", "entry_seq", "onset_seq", "x_px", "y_px"),
)

Outcome = Literal["divided", "died", "exited", "left_field", "lost", "movie_ended"]


class Moment(NamedTuple):
    """A frame: its `number` counts those that were analysed."""

    number: int
    seq: int
    time_s: float


@dataclass(slots=True)
class Mitosis:
    """What was not seen is None. `outcome` is None while the mitosis goes on.

    The cell was watched since `watched_from_s`, and was in mitosis from `from_s` to `until_s` at
    least. `birth_s` is its mother's onset. `track` is 0 if no cell is tied to the onset.
    An onset that came to light after a pause is not timed: it may have happened long before.
    """

    track: int
    watched_from_s: float
    from_s: float
    until_s: float
    birth_s: float | None = None
    entry: Moment | None = None
    onset: Moment | None = None
    onset_is_timed: bool = False
    outcome: Outcome | None = None
    place_px: tuple[float, float] = (0.0, 0.0)
    daughters: list[int] = field(default_factory=list)

    @property
    def least_duration_s(self) -> float:
        return self.until_s - self.from_s

    @property
    def duration_s(self) -> float | None:
        return self.least_duration_s if self.entry and self.onset_is_timed else None

    @property
    def least_cycle_s(self) -> float:
        return self.until_s - (self.watched_from_s if self.birth_s is None else self.birth_s)

    @property
    def cycle_s(self) -> float | None:
        return self.least_cycle_s if self.birth_s is not None and self.onset_is_timed else None

    def fields(self, position: str) -> dict[str, Any]:
        """By the names of `DIVISION_COLUMNS`; what is unknown is None."""
        first, second, *_ = *sorted(self.daughters), None, None
        values = (
            *(position, self.track or None),
            *(moment.time_s if moment else None for moment in (self.entry, self.onset)),
            *(self.duration_s, self.cycle_s, self.birth_s, first, second, self.outcome),
            *(int(self.duration_s is None), int(self.cycle_s is None)),
            *(self.least_duration_s, self.least_cycle_s),
            *(moment.seq if moment else None for moment in (self.entry, self.onset)),
            *(round(along_px, 2) for along_px in self.place_px),
        )
        rounded = (round(value, 6) if isinstance(value, float) else value for value in values)
        return dict(zip(DIVISION_COLUMNS, rounded, strict=True))
