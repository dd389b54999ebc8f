"""File names that label their own axes, such as `Pos3_t012_DAPI`, or that only count frames.

What varies between the names must be explained. Where it is not, nothing is guessed.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from cellcue.io.readers.places import CHANNEL_WORD, CLOCK, Place, clock_seconds, unclear

_WELL = re.compile(r"(?<![^\W_])[A-P]\d{1,2}(?![^\W_])", re.IGNORECASE)
_PART = re.compile(
    rf"""(?P<clock>{CLOCK})
      | (?<![^\W\d_])(?:
            (?:timepoint|time|frame|tp|t)[_\- =]?(?P<time>\d+)
          | (?:slice|plane|zstep|z)[_\- =]?(?P<z>\d+)
          | (?P<position>(?:position|pos|well|site|field|fov|scene|series|stage|tile|xy)[_\- =]?\d+
                         | [psfm]\d+ | w0\d{{3,}})
          | (?:(?:channel|chan|ch)[_\- =]?|c|w)(?P<channel>\d+)
        )
      | (?P<word>c?(?:h2b | cy\d | alexa\d{{3}}) | \d{{3}}nm | [^\W\d_]+)
      | (?P<number>\d+)""",
    re.IGNORECASE | re.VERBOSE,
)
# More files than both of these that are named unlike the rest are no strays.
_MAX_STRAYS = 3
_MAX_STRAY_SHARE = 0.25


@dataclass
class _File:
    """`parts` are the labelled and bare numbers of its name in order, each with its kind."""

    name: str
    parts: list[tuple[str, str]]
    words: list[str]
    place: Place = field(default_factory=Place)


def labels_an_axis(text: str) -> bool:
    """Whether `text` holds a time, a channel or a slice."""
    return any(part.lastgroup in ("clock", "time", "channel", "z") for part in _PART.finditer(text))


def place_by_labels(stems: Mapping[str, str]) -> dict[str, Place]:
    """Two files may come out at one place, if their names do not say how they differ."""
    wells = _well_slots(stems.values())
    files = _without_strays([_parse(name, stem, wells) for name, stem in stems.items()])
    _place_positions(files)
    is_timed = _place_steps(files)
    if not _all_distinct(files):
        _place_by_words(files)
    if not _all_distinct(files) and not is_timed:
        _place_by_number(files)
    return {file.name: file.place for file in files}


def _well_slots(stems: Iterable[str]) -> set[int]:
    """Which of a name's words like `C03` are wells: those that are not always c, p or f."""
    return {
        slot
        for stem in stems
        for slot, word in enumerate(_WELL.findall(stem))
        if word[0].lower() not in "cpf"
    }


def _parse(name: str, stem: str, well_slots: set[int]) -> _File:
    wells = [well for slot, well in enumerate(_WELL.finditer(stem)) if slot in well_slots]
    for well in reversed(wells):
        stem = f"{stem[: well.start()]} {stem[well.end() :]}"
    parts = [("well", well[0]) for well in wells]
    parts += [(str(part.lastgroup), part[str(part.lastgroup)]) for part in _PART.finditer(stem)]
    words = [text for kind, text in parts if kind == "word"]
    return _File(name, [part for part in parts if part[0] != "word"], words)


def _without_strays(files: list[_File]) -> list[_File]:
    """Leave out a `t003 copy` or an `overview2` among many files that are named alike."""
    forms = [tuple(kind for kind, _ in file.parts) for file in files]
    usual = Counter(forms).most_common(1)[0][0]
    alike = [file for file, form in zip(files, forms, strict=True) if form == usual]
    wordings = Counter(map(_wording, alike))
    if max(wordings.values()) >= 3:
        alike = [file for file in alike if wordings[_wording(file)] > 1]
    if len(files) - len(alike) > max(_MAX_STRAYS, _MAX_STRAY_SHARE * len(files)):
        kept = {file.name for file in alike}
        other = next(file.name for file in files if file.name not in kept)
        raise unclear(f"its files are named in several ways, as {alike[0].name} and {other} are")
    return alike


def _wording(file: _File) -> str:
    return " ".join(file.words).casefold()


def _columns(files: Sequence[_File], *kinds: str) -> list[list[str]]:
    """For each part of these kinds, its text in every file."""
    slots = [slot for slot, (kind, _) in enumerate(files[0].parts) if kind in kinds]
    return [[file.parts[slot][1] for file in files] for slot in slots]


def _varies(column: Sequence[str]) -> bool:
    return len({text.casefold() for text in column}) > 1


def _place_positions(files: Sequence[_File]) -> None:
    columns = _columns(files, "well", "position")
    for before, column in itertools.pairwise(columns):
        is_field = re.match(r"(?i)(f|s|field|site)[_\- =]?\d", before[0])
        if is_field and re.match(r"(?i)p\d", column[0]) and _varies(column):
            raise unclear(f"{column[0]} in {files[0].name} could be a position or a z plane")
    for file, *texts in zip(files, *columns, strict=True):
        file.place.position = "_".join({text.casefold(): text for text in texts}.values())
    # With no other label in their names, `f001`, `f002`... are frames rather than fields.
    is_alone = len(_columns(files, "well", "position", "clock", "time", "channel", "z")) == 1
    if is_alone and all(re.fullmatch(r"(?i)f\d+", file.place.position) for file in files):
        counted = [int(file.place.position[1:]) for file in files]
        if len(set(counted)) == len(files):
            for file, time in zip(files, counted, strict=True):
                file.place = Place(time=time, guessed_time=True)


def _place_steps(files: Sequence[_File]) -> bool:
    """Fill in time, channel and z, and return whether the names give a time."""

    def chosen(kind: str) -> list[str]:
        columns = _columns(files, kind)
        return [[], *columns, *filter(_varies, columns)][-1]

    times, clocks = chosen("time"), chosen("clock")
    for file, text in zip(files, chosen("channel"), strict=False):
        file.place.channel = text
    for file, text in zip(files, chosen("z"), strict=False):
        file.place.z = int(text)
    for file, text in zip(files, times, strict=False):
        file.place.time = int(text)
    # A stamp on every plane, or one for the start of each position, does not number frames.
    if not times and _varies(clocks) and not _all_distinct(files):
        for file, text in zip(files, clocks, strict=True):
            file.place.time, file.place.is_clock = clock_seconds(text), True
        return True
    return bool(times)


def _all_distinct(files: Sequence[_File]) -> bool:
    return len({file.place.key for file in files}) == len(files)


def _place_by_words(files: Sequence[_File]) -> None:
    """Words that differ name channels, such as `DAPI`; beside numbered channels, positions."""
    shared: dict[str, set[str]] = {}
    for file in files:
        words = set(_wording(file).split())
        shared[file.place.channel] = shared.get(file.place.channel, words) & words
    texts = [
        "_".join(word for word in file.words if word.casefold() not in shared[file.place.channel])
        for file in files
    ]
    are_channels = any(map(CHANNEL_WORD.search, set(texts)))
    for file, text in zip(files, texts, strict=True):
        if file.place.channel:
            file.place.position = "_".join(filter(None, (text, file.place.position)))
        elif are_channels:
            file.place.channel = text


def _place_by_number(files: Sequence[_File]) -> None:
    """A bare number is time, if all else that varies within a movie rises along with it."""
    columns = [list(map(int, column)) for column in _columns(files, "number")]
    movies: dict[object, list[int]] = defaultdict(list)
    for row, file in enumerate(files):
        movies[file.place.key].append(row)

    def counts_frames(times: Sequence[int], rows: list[int]) -> bool:
        ordered = sorted(rows, key=times.__getitem__)
        steps = [{b - a for a, b in itertools.pairwise(c[k] for k in ordered)} for c in columns]
        return (
            len({times[row] for row in rows}) == len(rows)
            and len({_wording(files[row]) for row in rows}) == 1
            and all(step <= {0} or min(step) > 0 for step in steps)
        )

    # Of several that do, the one with the smallest steps is the count, and not a clock.
    for times in sorted(columns, key=lambda column: max(column) - min(column)):
        if all(counts_frames(times, rows) for rows in movies.values()):
            for file, time in zip(files, times, strict=True):
                file.place.time, file.place.guessed_time = time, True
            return
