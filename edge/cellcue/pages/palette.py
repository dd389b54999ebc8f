"""One colour a class, the same on every page."""

import itertools
from collections.abc import Sequence

# Okabe and Ito's colours come first, because colour-blind readers can tell them apart.
_PHASE_COLOURS = {
    "interphase": "#56b4e9",
    "prophase": "#009e73",
    "prometaphase": "#e3cf1f",
    "metaphase": "#e69f00",
    "anaphase": "#e8402a",
    "telophase": "#cc79a7",
    "apoptosis": "#8f6bd9",
}
_OTHER_COLOURS = (
    *("#0072b2", "#8fbf3f", "#a6761d", "#44cfc0", "#999999", "#b5367a"),
    *("#f4a9a0", "#5c7a29", "#b3b3f2", "#7a4b3a", "#d9b98c", "#3d8a99"),
)


def class_colours(classes: Sequence[str]) -> dict[str, str]:
    """Map each class to `#rrggbb`. The phases of mitosis keep their colours in any bundle."""
    present = {name.lower() for name in classes}
    unused = [colour for phase, colour in _PHASE_COLOURS.items() if phase not in present]
    spare = itertools.cycle([*_OTHER_COLOURS, *unused])
    return {name: _PHASE_COLOURS.get(name.lower()) or next(spare) for name in classes}


def rgb(colour: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return red, green, blue
