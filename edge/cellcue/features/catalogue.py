"""The one table of feature groups, and how a group is named on a channel."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Protocol

from cellcue.errors import CellcueError, suggest
from cellcue.features import invariant, profiling, wndcharm
from cellcue.features.group import Group

TABLE = {group.name: group for group in (*wndcharm.GROUPS, *invariant.GROUPS, *profiling.GROUPS)}

PAPER_GROUPS = wndcharm.PAPER_GROUPS
WNDCHARM_GROUPS = tuple(group.name for group in wndcharm.GROUPS)
INVARIANT_GROUPS = tuple(group.name for group in invariant.GROUPS)
PROFILING_GROUPS = tuple(group.name for group in profiling.GROUPS)
GROUP_SETS = {
    "paper": PAPER_GROUPS,
    "wndcharm": WNDCHARM_GROUPS,
    "invariant": INVARIANT_GROUPS,
    "profiling": PROFILING_GROUPS,
    "all": tuple(TABLE),
}

_NAME_AND_CHANNEL = re.compile(r"(.*?)(?: ?@([0-9]{1,3}))?", re.DOTALL)


class HasLearnedGroups(Protocol):
    """A bundle, as features see it: a source of groups whose weights it holds."""

    @property
    def learned_groups(self) -> tuple[Group, ...]: ...


class PlacedGroup(NamedTuple):
    """A group on one channel."""

    group: Group
    channel: int

    @property
    def name(self) -> str:
        return on_channel(self.group.name, self.channel)


def on_channel(name: str, channel: int) -> str:
    """The name of a group on `channel`: bare for channel 0, and `NAME @1` for channel 1."""
    return f"{name} @{channel}" if channel else name


def split_channel(name: str) -> tuple[str, int]:
    """The bare name and the channel: the inverse of `on_channel`."""
    match = _NAME_AND_CHANNEL.fullmatch(name)
    assert match  # The pattern fits any text.
    return match[1], int(match[2] or 0)


def expand_sets(names: Iterable[str], channel_count: int) -> list[str]:
    """The groups that a user's `names` stand for, each once. A set covers every channel."""
    groups: list[str] = []
    for name in map(str.strip, names):
        if members := GROUP_SETS.get(name.casefold()):
            groups += [on_channel(member, c) for c in range(channel_count) for member in members]
        elif split_channel(name)[0] in TABLE:
            groups.append(on_channel(*split_channel(name)))
        else:
            advice = suggest(name, [*GROUP_SETS, *TABLE])
            raise CellcueError(f"No feature group or set is called {name!r}. {advice}")
    return list(dict.fromkeys(groups))


def find_groups(names: Iterable[str], learned: Iterable[Group] = ()) -> tuple[PlacedGroup, ...]:
    """Look each name up in the table and among the `learned` groups."""
    known = TABLE | {group.name: group for group in learned}
    found = []
    for name in [names] if isinstance(names, str) else names:
        bare_name, channel = split_channel(name)
        if bare_name not in known:
            raise CellcueError(f"No feature group is called {name!r}. {suggest(bare_name, known)}")
        found.append(PlacedGroup(known[bare_name], channel))
    return tuple(found)
