"""The columns that each channel adds to the cells, and how a rule's name finds one."""

import functools
import re

STATISTICS = ("mean", "ring", "ratio")
_NUMBERED = re.compile(r"[a-z]+_\d+$")


def channel_names(
    own: tuple[str, ...] | None, declared: tuple[str, ...] | None
) -> tuple[str, ...] | None:
    """A frame's `own` names, unless it has none or only numbers and the settings declare some."""
    return declared if declared and all(name.isdecimal() for name in own or ()) else own


@functools.lru_cache(maxsize=64)
def measurement_names(channels: tuple[str, ...] | None, count: int) -> tuple[str, ...]:
    """`STATISTICS` for each of `count` channels, by its name or else its number from 1."""
    given = [name.strip().removeprefix("channel ") for name in (channels or ())[:count]]
    names = [name or str(k + 1) for k, name in enumerate(given + [""] * (count - len(given)))]
    while len(set(folded := [name.casefold() for name in names])) < count:
        names = [
            f"{name}_{k + 1}" if folded.count(folded[k]) > 1 else name
            for k, name in enumerate(names)
        ]
    return tuple(f"{statistic}_{name}" for name in names for statistic in STATISTICS)


@functools.lru_cache(maxsize=64)
def find_measurement(name: str, names: tuple[str, ...]) -> str | None:
    """The one of `measurement_names` that `name` means, in any letter case or by number."""
    numbered = measurement_names(None, len(names) // len(STATISTICS))
    # A channel that is named by a number answers to no other.
    aliases = [
        (n, real) for n, real in zip(numbered, names, strict=False) if not _NUMBERED.match(real)
    ]
    spellings = [*zip(names, names, strict=True), *aliases]
    return next((real for word, real in spellings if word.casefold() == name.casefold()), None)
