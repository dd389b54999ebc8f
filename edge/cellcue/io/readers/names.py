"""What the names of a folder's files say about position, time, channel and z."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from cellcue.errors import CellcueError

_TEMPLATE_FIELDS = {"position": ".+?", "time": r"\d+", "channel": ".+?", "z": r"\d+"}
_VENDOR_NAMES = (
    # Opera and Operetta, where c is a column and p a plane; then Micro-Manager 1.4.
    r"(?:.*/)?(?P<position>r\d+c\d+f\d+)p(?P<z>\d+)-ch(?P<channel>\d+)sk(?P<time>\d+).*",
    r"(?:(?P<position>.+)/)?img_(?P<time>\d{9})_(?P<channel>.*)_(?P<z>\d{3})",
)
_LABELLED = re.compile(
    r"""(?<![^\W\d_])(?:
        (?:timepoint|time|frame|tp|t)[_\- =]?(?P<time>\d+)
      | (?P<elapsed>\d+d\d\dh\d\dm)
      | (?:slice|plane|z)[_\- =]?(?P<z>\d+)
      | (?P<position>(?:position|pos|well|site|field|fov|scene|series|stage|tile|xy)[_\- =]?\d+
                     | [psfm]\d+ | w\d{4,})
      | (?:(?:channel|chan|ch)[_\- =]?|c|w)(?P<channel>\d+)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_WELL_LIKE = re.compile(r"(?<![^\W_])[A-P]\d{1,2}(?![^\W_])", re.IGNORECASE)
_DATE_AND_TIME = re.compile(r"(?<!\d)20\d\d(?:[-_ .Tdhmy]{0,2}\d\d){4,5}(?!\d)")
_CHANNEL_WORD = re.compile(
    r"dapi|hoechst|h2b|dna|[bcgry]fp|cherry|fitc|tritc|cy\d|tubulin|nuc|phase|bright|trans"
    r"|\b(?:bf|dic|red|green|blue)\b"
)
_EXAMPLE = "--names '{position}_t{time}_{channel}' ({z} and * may be used too)"


@dataclass
class Place:
    """Where a file belongs. `time` only orders and spaces the frames: it has no unit.

    `guessed_time` is True if it is a bare number, which could as well count slices.
    """

    position: str = ""
    time: int = 0
    channel: str = ""
    z: int = 0
    guessed_time: bool = False

    @property
    def key(self) -> tuple[str, int, str, int]:
        return self.position.casefold(), self.time, self.channel.casefold(), self.z


@dataclass
class _Parsed:
    """A name taken apart: the fields that it labels, and the numbers and words left over."""

    place: Place = field(default_factory=Place)
    labels: set[str] = field(default_factory=set)
    numbers: dict[tuple[str, int], str] = field(default_factory=dict)
    words: list[str] = field(default_factory=list)


def natural_key(text: str) -> list[int | str]:
    """Sorts `t2` before `t10`, in any letter case."""
    parts = re.split(r"(\d+)", text.casefold())
    return [int(part) if k % 2 else part for k, part in enumerate(parts)]


def place_files(names: Sequence[str], template: str | None) -> dict[str, Place]:
    """Place each of `names`, relative paths with suffix. Those that do not fit are left out."""
    stems = {name: unicodedata.normalize("NFC", name.rpartition(".")[0]) for name in names}
    if template is not None:
        places = _match(stems, _template_pattern(template))
        if not places:
            raise CellcueError(f"--names {template!r} fits no file. One is called {names[0]}.")
    else:
        known = (_match(stems, pattern) for pattern in _VENDOR_NAMES)
        places = max(known, key=len)
        if 2 * len(places) <= len(stems):
            places = _infer(stems)
    name_at: dict[object, str] = {}
    for name, place in places.items():
        if (other := name_at.setdefault(place.key, name)) != name:
            raise CellcueError(
                f"the names do not say how {other} and {name} differ: in position, time, channel "
                f"or z? Say so with a template such as {_EXAMPLE}."
            )
    return places


def _template_pattern(template: str) -> str:
    template = re.sub(r"\.(tiff?|png)$", "", template, flags=re.IGNORECASE)
    parts = re.split(r"(\{.*?\}|\*)", unicodedata.normalize("NFC", template).replace("\\", "/"))
    fields = [part.strip("{}").lower() for part in parts[1::2] if part != "*"]
    if not set(fields) <= set(_TEMPLATE_FIELDS) or len(set(fields)) < len(fields):
        raise CellcueError("--names may hold {position}, {time}, {channel} and {z}, once each.")

    def pattern(part: str) -> str:
        name = part.strip("{}").lower()
        return ".*?" if part == "*" else f"(?P<{name}>{_TEMPLATE_FIELDS[name]})"

    return "".join(pattern(part) if k % 2 else re.escape(part) for k, part in enumerate(parts))


def _match(stems: dict[str, str], pattern: str) -> dict[str, Place]:
    places = {}
    for name, stem in stems.items():
        if match := re.fullmatch(pattern, stem, re.IGNORECASE):
            found = dict.fromkeys(_TEMPLATE_FIELDS, "") | match.groupdict("")
            time, z = int(found["time"] or 0), int(found["z"] or 0)
            places[name] = Place(found["position"], time, found["channel"], z)
    return places


def _infer(stems: dict[str, str]) -> dict[str, Place]:
    wells = _well_slots(stems.values())
    parsed = {name: _parse(stem, wells) for name, stem in stems.items()}
    shapes = {name: (*sorted(p.labels), bool(p.labels or p.numbers)) for name, p in parsed.items()}
    usual_shape = Counter(shapes.values()).most_common(1)[0][0]
    parsed = {name: p for name, p in parsed.items() if shapes[name] == usual_shape}
    parsed = _without_odd_ones(parsed)
    files = list(parsed.values())
    _settle_counter(files)
    if not _all_distinct(files):
        _place_by_words(files)
    if not _all_distinct(files) and "time" not in usual_shape:
        _place_by_number(files)
    return {name: p.place for name, p in parsed.items()}


def _well_slots(stems: Iterable[str]) -> set[int]:
    """Which of a name's words like `C03` are wells: those that are not always c, p or f."""
    return {
        slot
        for stem in stems
        for slot, word in enumerate(_WELL_LIKE.findall(stem))
        if word[0].lower() not in "cpf"
    }


def _parse(stem: str, well_slots: set[int]) -> _Parsed:
    parsed = _Parsed()
    position_parts: list[str] = []
    for slot, match in reversed(list(enumerate(_WELL_LIKE.finditer(stem)))):
        if slot in well_slots:
            position_parts.insert(0, match[0])
            stem = f"{stem[: match.start()]} {stem[match.end() :]}"
    for match in _LABELLED.finditer(stem):
        label = str(match.lastgroup)
        if label == "position":
            position_parts.append(match[label])
        elif label == "elapsed":
            days, hours, minutes = map(int, re.findall(r"\d+", match[label]))
            label, parsed.place.time = "time", (days * 24 + hours) * 60 + minutes
        else:
            setattr(parsed.place, label, match[label] if label == "channel" else int(match[label]))
        parsed.labels.add(label)
    if position_parts:
        parsed.labels.add("position")
        parsed.place.position = "_".join(
            {part.casefold(): part for part in position_parts}.values()
        )
    rest = _DATE_AND_TIME.sub(lambda m: re.sub(r"\D", "", m[0]), _LABELLED.sub(" ", stem))
    prefixes: Counter[str] = Counter()
    for word in re.findall(r"[^\W_]+", rest):
        parsed.words.append(word)
        if numbered := re.fullmatch(r"(.*?)(\d+)(\D*)", word):
            prefix = f"{numbered[1]}#{numbered[3]}".casefold()
            parsed.numbers[prefix, prefixes[prefix]] = word
            prefixes[prefix] += 1
    return parsed


def _without_odd_ones(parsed: dict[str, _Parsed]) -> dict[str, _Parsed]:
    """Leave out a lone `t003 copy` or `overview2` among many files that are worded alike."""
    wording = {
        name: re.sub(r"\d+", "#", " ".join(p.words)).casefold() for name, p in parsed.items()
    }
    counts = Counter(wording.values())
    if max(counts.values()) < 3:
        return parsed
    return {name: p for name, p in parsed.items() if counts[wording[name]] > 1}


def _settle_counter(files: list[_Parsed]) -> None:
    """`f001`, `f002`... with nothing else in their names are frames rather than fields."""
    if all(p.labels == {"position"} and re.fullmatch(r"(?i)f\d+", p.place.position) for p in files):
        counted = [Place(time=int(p.place.position[1:]), guessed_time=True) for p in files]
        if len({place.time for place in counted}) == len(files):
            for parsed, place in zip(files, counted, strict=True):
                parsed.place = place


def _all_distinct(files: list[_Parsed]) -> bool:
    return len({p.place.key for p in files}) == len(files)


def _shared_slots(files: list[_Parsed]) -> list[tuple[str, int]]:
    return [slot for slot in files[0].numbers if all(slot in p.numbers for p in files)]


def _place_by_words(files: list[_Parsed]) -> None:
    """Words that differ name a channel, such as `DAPI`, or a position, such as `control`."""
    slots = _shared_slots(files)
    shared = set.intersection(*({word.casefold() for word in p.words} for p in files))

    def own_words(parsed: _Parsed) -> str:
        numbered = {parsed.numbers[slot] for slot in slots}
        return "_".join(w for w in parsed.words if w not in numbered and w.casefold() not in shared)

    texts = [own_words(parsed) for parsed in files]
    has_channel = "channel" in files[0].labels
    are_channels = any(_CHANNEL_WORD.search(text.casefold()) for text in set(texts))
    for parsed, text in zip(files, texts, strict=True):
        if has_channel:
            parsed.place.position = "_".join(filter(None, (text, parsed.place.position)))
        elif are_channels:
            parsed.place.channel = text


def _place_by_number(files: list[_Parsed]) -> None:
    """Take for time the last bare number that tells the files apart on its own."""
    for slot in reversed(_shared_slots(files)):
        times = [int(re.findall(r"\d+", parsed.numbers[slot])[-1]) for parsed in files]
        if len({(p.place.key, time) for p, time in zip(files, times, strict=True)}) == len(files):
            for parsed, time in zip(files, times, strict=True):
                parsed.place.time, parsed.place.guessed_time = time, True
            return
