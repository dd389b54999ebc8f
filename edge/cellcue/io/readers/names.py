"""What the names of a folder's files say: by a template, a vendor's pattern, or plain labels."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from natsort import natsort_keygen, ns

from cellcue.errors import CellcueError
from cellcue.io.readers.places import CHANNEL_WORD, CLOCK, Place, clock_seconds, unclear
from cellcue.io.readers.plain_names import labels_an_axis, place_by_labels

# `series` is the name that the user gave the experiment. It, `position` and `site` name a field.
VENDOR_PATTERNS = {
    "Harmony": r"(?:.*/)?(?P<position>r\d+c\d+f\d+)p(?P<z>\d+)-ch(?P<channel>\d+)"
    r"(?:sk|t)(?P<time>\d+).*",
    "ImageXpress": r"(?:TimePoint_(?P<time>\d+)/)?(?:ZStep_(?P<z>\d+)/)?(?P<series>[^/]*)"
    r"_(?P<position>[A-P]\d\d)(?:_(?P<site>s\d+))?(?:_w(?P<channel>\d))?"
    r"(?:_?[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12})?",
    "Incucyte": rf"(?:(?P<series>.*)_)?(?P<position>[A-P]\d\d?)_(?P<site>\d+)_(?P<clock>{CLOCK})",
    "MetaMorph": r"(?P<series>[^/]*?)_w(?P<channel>[1-9])(?P<dye>[^/]*?)(?:_(?P<site>s\d+))?"
    r"(?:_t(?P<time>\d+))?",
    "Micro-Manager 1.4": r"(?:(?P<position>.+)/)?img_(?P<time>\d{9})_(?P<channel>.*)_(?P<z>\d{3})",
}
_TEMPLATE_FIELDS = {"position": ".+?", "time": r"\d+", "channel": ".+?", "z": r"\d+"}

natural_key = natsort_keygen(alg=ns.IGNORECASE)

_Fields = dict[str, str]


def place_files(names: Sequence[str], template: str | None) -> dict[str, Place]:
    """Place each of `names`, relative paths with suffix. Those that do not fit are left out."""
    stems = {name: unicodedata.normalize("NFC", name.rpartition(".")[0]) for name in names}
    if template is not None:
        places = _places(_match(stems, _template_pattern(template)))
        if not places:
            raise CellcueError(f"--names {template!r} fits no file. One is called {names[0]}.")
    else:
        matches = (_match(stems, pattern) for pattern in VENDOR_PATTERNS.values())
        best = max(filter(_explains_all_that_varies, matches), key=len, default={})
        places = _places(best) if 2 * len(best) > len(stems) else place_by_labels(stems)
    name_at: dict[object, str] = {}
    for name, place in places.items():
        if (other := name_at.setdefault(place.key, name)) != name:
            raise unclear(
                f"the names do not say whether {other} and {name} differ in position, time, "
                "channel or z"
            )
    return places


def _template_pattern(template: str) -> str:
    template = re.sub(r"\.(tiff?|png|stk)$", "", template, flags=re.IGNORECASE)
    parts = re.split(r"(\{.*?\}|\*)", unicodedata.normalize("NFC", template).replace("\\", "/"))
    fields = [part.strip("{}").lower() for part in parts[1::2] if part != "*"]
    if not set(fields) <= set(_TEMPLATE_FIELDS) or len(set(fields)) < len(fields):
        raise CellcueError("--names may hold {position}, {time}, {channel} and {z}, once each.")

    def pattern(part: str) -> str:
        name = part.strip("{}").lower()
        return ".*?" if part == "*" else f"(?P<{name}>{_TEMPLATE_FIELDS[name]})"

    return "".join(pattern(part) if k % 2 else re.escape(part) for k, part in enumerate(parts))


def _match(stems: Mapping[str, str], pattern: str) -> dict[str, _Fields]:
    fits = re.compile(pattern, re.IGNORECASE).fullmatch
    blank = dict.fromkeys((*_TEMPLATE_FIELDS, "series", "site", "dye", "clock"), "")
    return {name: blank | fit.groupdict("") for name, stem in stems.items() if (fit := fits(stem))}


def _explains_all_that_varies(matches: Mapping[str, _Fields]) -> bool:
    """False if the free text of a vendor's pattern hides an axis: the likeness is then chance."""
    files = matches.values()
    if len({(f["channel"], f["dye"].casefold()) for f in files}) > len(
        {f["channel"] for f in files}
    ):
        return False
    series = {f["series"].casefold() for f in files}
    is_timed = all(f["time"] or f["clock"] for f in files)
    return len(series) == 1 or (is_timed and not any(map(labels_an_axis, series)))


def _places(matches: Mapping[str, _Fields]) -> dict[str, Place]:
    all_series = {fields["series"].casefold() for fields in matches.values()}
    # Incucyte exports each channel under a name of its own.
    series_are_channels = all(map(CHANNEL_WORD.search, all_series))
    places = {}
    for name, fields in matches.items():
        series, channel = fields["series"] if len(all_series) > 1 else "", fields["channel"]
        if series_are_channels and not channel:
            series, channel = "", series
        places[name] = Place(
            "_".join(filter(None, (series, fields["position"], fields["site"]))),
            clock_seconds(fields["clock"]) if fields["clock"] else int(fields["time"] or 0),
            channel,
            int(fields["z"] or 0),
            dye=fields["dye"].strip(" _-"),
            is_clock=bool(fields["clock"]),
        )
    return places
