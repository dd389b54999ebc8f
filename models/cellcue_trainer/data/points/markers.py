"""Reading labelled points: a CSV file, a napari points layer, or Fiji or CellCognition XML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from cellcue.errors import CellcueError
from cellcue.io.tables import MAX_TABLE_BYTES, Row, Table, read_table
from cellcue.vision.vignette_files import COLUMN_ALIASES

CLASS_DEFINITIONS = "class_definition.txt"
_NAPARI_AXES = tuple(f"axis_{index}" for index in range(5))
_COLUMNS = (
    *("x", "y", "frame", "position", "recording", "path", "label", "group", "project"),
    *_NAPARI_AXES,
)
_ALIASES = COLUMN_ALIASES | {"x_px": "x", "y_px": "y", "seq": "frame", "t": "frame"}
_CELLCOGNITION_NAME = re.compile(r"(?:PL.*___)?P(?P<position>.+?)___T(?P<time>\d+)")


@dataclass(frozen=True)
class Marker:
    """`index` counts from 0, in frames or, if `counts_planes`, in planes; None if it is not given.

    `recording` is None, and `position` and `group` are "", if the file does not say.
    `project` is the label project that the point was exported from.
    """

    where: str
    label: str
    x_px: float
    y_px: float
    index: int | None
    recording: Path | None = None
    position: str = ""
    group: str = ""
    counts_planes: bool = False
    project: Path | None = None


def read_markers(path: Path, faults: list[str]) -> list[Marker] | None:
    """The points of a file, or None if it lists vignettes. Each bad one adds a line to `faults`."""
    if path.suffix.lower() == ".xml":
        return list(_xml_markers(path, faults))
    try:
        table = read_table(path, (), _COLUMNS, _ALIASES)
    except CellcueError as error:
        raise CellcueError(f"{error} Labels are a table of path,label or of x,y,label.") from error
    if not _holds_points(table):
        return None
    if "x" in table.columns and "label" not in table.columns:
        raise CellcueError(f"{path} has points but no column label: add one.")
    markers = []
    for row in table:
        try:
            markers.append(_row_marker(row))
        except CellcueError as error:
            faults.append(str(error))
    return markers


def _holds_points(table: Table) -> bool:
    columns = set(table.columns)
    if not ({"x", "y"} <= columns or {"axis_0", "axis_1"} <= columns):
        return False
    # A list of vignettes may say where each came from, but has one file for each place.
    places = {(row["path"], row["x"], row["y"]) for row in table}
    return "path" not in columns or len({row["path"] for row in table}) < len(places)


def _row_marker(row: Row) -> Marker:
    columns, path = row.table.columns, row.table.path
    # napari saves a layer as time (if any), z (if any), y, x.
    axes = [] if "x" in columns else [name for name in _NAPARI_AXES if name in columns]
    y_column, x_column = axes[-2:] or ("y", "x")
    frame_column = axes[0] if len(axes) > 2 else "frame"
    label = row["label"] if "label" in columns else path.stem
    if not label:
        raise CellcueError(f"{row.where}: label is empty.")
    recording = (row["recording"] or row["path"]).replace("\\", "/")
    return Marker(
        row.where,
        label,
        row.number(x_column),
        row.number(y_column),
        row.integer(frame_column) if row[frame_column] else None,
        path.parent / recording if recording else None,
        row["position"],
        row["group"],
        project=path.parent / row["project"] if row["project"] else None,
    )


def _xml_markers(path: Path, faults: list[str]) -> Iterator[Marker]:
    root = _parse_xml(path)
    name = _CELLCOGNITION_NAME.fullmatch(path.stem)
    if name and int(name["time"]) > 1:
        raise CellcueError(
            f"{path} counts its frames from time point {int(name['time'])}. If that is the "
            "recording's first, rename the file to end in T00001."
        )
    image = (root.findtext("Image_Properties/Image_Filename") or "").strip()
    # Cell Counter works on a copy of the image, whose title has this prefix.
    recording = path.parent / image.removeprefix("Counter Window - ") if image else None
    class_names = _class_definitions(path.with_name(CLASS_DEFINITIONS))
    for kind in root.iter("Marker_Type"):
        number = (kind.findtext("Type") or "").strip()
        label = class_names.get(number) or (kind.findtext("Name") or "").strip() or f"Type {number}"
        for count, marker in enumerate(kind.iter("Marker"), start=1):
            where = f"{path}, marker {count} of {label}"
            try:
                x_px, y_px, z = (int(marker.findtext(f"Marker{axis}") or "") for axis in "XYZ")
            except ValueError:
                faults.append(f"{where}: MarkerX, MarkerY and MarkerZ must be whole numbers.")
                continue
            position = name["position"] if name else ""
            yield Marker(where, label, x_px, y_px, z - 1, recording, position, "", not name)


def _parse_xml(path: Path) -> ElementTree.Element:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise CellcueError(f"{path} is larger than {MAX_TABLE_BYTES // 2**20} MB: split it.")
    try:
        # Given text, the parser ignores CellCognition's encoding name, which it does not know.
        root = ElementTree.fromstring(path.read_text(encoding="utf-8-sig").lstrip())
    except (ElementTree.ParseError, UnicodeDecodeError) as error:
        raise CellcueError(f"{path} is not valid XML in UTF-8 ({error}): save it again.") from error
    if root.tag != "CellCounter_Marker_File":
        raise CellcueError(f"{path} is not a marker file of Fiji's Cell Counter or CellCognition.")
    return root


def _class_definitions(path: Path) -> dict[str, str]:
    """CellCognition's lines of number, name and colour, set apart by tabs."""
    if not path.is_file():
        return {}
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    rows = [[cell.strip() for cell in line.split("\t")] for line in lines]
    return {row[0]: row[1] for row in rows if len(row) > 1}
