"""The plate map: what is in each well, and which positions were imaged there."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cellcue.errors import CellcueError, suggest
from cellcue.io.tables import Row, read_table

NEGATIVE, POSITIVE, SAMPLE = "negative", "positive", "sample"

_ALIASES = {
    **dict.fromkeys(("well id", "well name", "wells"), "well"),
    **dict.fromkeys(
        ("name", "sample", "condition", "gene", "sirna", "drug", "compound"), "treatment"
    ),
    **dict.fromkeys(("type", "well type", "control type", "control"), "role"),
    **dict.fromkeys(("plate id", "plate name", "barcode"), "plate"),
}
_ROLES = {
    **dict.fromkeys(("negative", "neg", "negcon", "nc", "-", "vehicle"), NEGATIVE),
    **dict.fromkeys(("positive", "pos", "poscon", "pc", "+"), POSITIVE),
    **dict.fromkeys(("", "sample", "test", "treatment", "treated", "trt", "no"), SAMPLE),
}
_UNUSED = ("empty", "blank")
# A 1536-well plate has the rows A to AF. Opera writes r02c03 for B03.
_WELL = re.compile(
    r"(?<![^\W_])(?:r(?P<row>\d\d)c|(?P<letters>A[A-F]|[A-Z])[ \-]?0?)(?P<column>\d\d?)(?!\d)", re.I
)


@dataclass(frozen=True)
class Well:
    """`name` is as the map spells it. `row` and `column` count from 1."""

    plate: str
    name: str
    row: int
    column: int
    treatment: str
    role: str
    position: str = ""

    @property
    def title(self) -> str:
        return f"{self.plate} {self.name}".strip()


def row_letters(row: int) -> str:
    return "A" * (row > 26) + chr(ord("A") + (row - 1) % 26)


def read_plate_map(path: Path, negative: Sequence[str], positive: Sequence[str]) -> list[Well]:
    """`negative` and `positive` name treatments that are controls, whatever the map says."""
    table = read_table(path, ["well"], ["treatment", "role", "plate", "position"], _ALIASES)
    treatments = {row["treatment"].casefold(): row["treatment"] for row in table}
    roles = {name.casefold(): NEGATIVE for name in negative}
    roles |= {name.casefold(): POSITIVE for name in positive}
    for name in sorted(roles.keys() - treatments.keys()):
        raise CellcueError(
            f"{path} has no treatment {name!r}. {suggest(name, treatments.values())}"
        )
    wells: dict[tuple[str, int, int], Well] = {}
    plates: dict[str, str] = {}
    for row in (row for row in table if row["role"].casefold() not in _UNUSED):
        match = _WELL.fullmatch(row["well"])
        if match is None or 0 in _place(match):
            raise CellcueError(f"{row.where}: {row['well']!r} is not a well's name, such as B03.")
        role = roles.get(row["treatment"].casefold()) or _role(row)
        plate = plates.setdefault(row["plate"].casefold(), row["plate"])
        well = Well(plate, row["well"], *_place(match), row["treatment"], role, row["position"])
        if wells.setdefault((plate, well.row, well.column), well) != well:
            raise CellcueError(f"{row.where}: {well.name} is listed twice, and differently.")
    if not wells:
        raise CellcueError(f"{path} lists no wells.")
    return [wells[key] for key in sorted(wells)]


def locate(positions: Sequence[str], wells: Sequence[Well]) -> dict[str, Well]:
    """The well of each position that has one, from the position's name."""
    if any(well.position for well in wells):
        named = [(_words(well.position), well) for well in wells if well.position]
        found = {p: [well for words, well in named if words in _words(p)] for p in positions}
        return {position: _only(position, fits) for position, fits in found.items() if fits}
    at_place = defaultdict(list)
    for well in wells:
        at_place[well.row, well.column].append(well)
    has_plates = len({well.plate for well in wells}) > 1
    located = {}
    first_at: dict[tuple[int, int], re.Match[str]] = {}
    for position, match in _well_words(positions, set(at_place)).items():
        fits = at_place[_place(match)]
        if has_plates:
            fits = [well for well in fits if _words(well.plate) in _words(position)]
        else:
            _check_one_plate(first_at.setdefault(_place(match), match), match)
        if fits:
            located[position] = _only(position, fits)
    return located


def _role(row: Row) -> str:
    word = re.sub(r"[\s_]*(control|ctrl)s?$", "", row["role"].casefold()).strip(" _.")
    word = word.rstrip("-") or word
    if word not in _ROLES or (row["role"] and not word):
        raise CellcueError(
            f"{row.where}: the role {row['role']!r} is unclear. "
            "Write negative, positive, sample or empty."
        )
    return _ROLES[word]


def _place(match: re.Match[str]) -> tuple[int, int]:
    letters = (match["letters"] or "").upper()
    row = (
        26 * (len(letters) - 1) + ord(letters[-1]) - ord("A") + 1 if letters else int(match["row"])
    )
    return row, int(match["column"])


def _words(name: str) -> str:
    """Spaced so that `in` matches whole words, and `Plate 1` is `plate1` but not `plate10`."""
    words = re.findall(r"\d+|[^\W\d_]+", name.casefold())
    return f" {' '.join(word.lstrip('0') or '0' for word in words)} "


def _well_words(positions: Sequence[str], places: set[tuple[int, int]]) -> dict[str, re.Match[str]]:
    """In `P1_B03_F2` three words look like wells: take the one that names the most of the map's."""
    by_slot: dict[int, dict[str, re.Match[str]]] = defaultdict(dict)
    for position in positions:
        for slot, match in enumerate(_WELL.finditer(position)):
            if _place(match) in places:
                by_slot[slot][position] = match
    return max(
        by_slot.values(), key=lambda found: len(set(map(_place, found.values()))), default={}
    )


def _check_one_plate(first: re.Match[str], other: re.Match[str]) -> None:
    """Fields of one well differ after its name. Names that differ before it are other plates."""
    before = (re.sub(r"(?i)pos_?\d+|^\d+-", "", m.string[: m.start()]) for m in (first, other))
    if len(set(map(_words, before))) > 1:
        raise CellcueError(
            f"{first.string} and {other.string} seem to be one well of two plates. Give the plate "
            "map a plate column, or a position column that names each well's positions."
        )


def _only(position: str, wells: list[Well]) -> Well:
    if len(wells) > 1:
        names = " and ".join(well.title for well in wells[:2])
        raise CellcueError(f"The position {position} fits both {names} of the plate map.")
    return wells[0]
