"""Joining the positions' parts into the files that the user sees."""

import contextlib
import hashlib
import io
import itertools
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from cellcue.core.results import TRIGGER_COLUMNS
from cellcue.io.outputs import ResultsFolder
from cellcue.io.tables import TableWriter, write_table
from cellcue.pages import write_page
from cellcue.replay.freshness import STAMP_FILE, write_stamp
from cellcue.replay.output import part
from cellcue.replay.output.cells_table import copy_rows, rearrange_rows
from cellcue.replay.output.masks import mask_files
from cellcue.replay.output.rows import HELD_COLUMNS, held_row
from cellcue.replay.output.summary import Summary
from cellcue.replay.provenance import RECORD_FILE, ReplayRecord
from cellcue.replay.sightings import SIGHTINGS_FILE

REPORT_FILE = "report.html"
CLASSES_FILE = "classes.csv"
MAX_POSITIONS_IN_ONE_REPORT = 8

_FILES = (
    *(REPORT_FILE, RECORD_FILE, part.CELLS_FILE, *part.COLUMNS_OF),
    *("triggers.csv", "held_back.csv", "positions.csv", CLASSES_FILE, STAMP_FILE, SIGHTINGS_FILE),
)
_POSITION_COLUMNS = ("position", "recording", "frames", "nuclei", "triggers", "diameter_px")
_UNSAFE_IN_FILE_NAME = re.compile(
    r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$|^(?=(?i:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))'
)
_MAX_FILE_NAME_BYTES = 200
_ID_PLACEHOLDER = "<!--id-->"


@dataclass(frozen=True)
class RunNotes:
    """What the report says of the run as a whole."""

    record: ReplayRecord
    diameter_is_given: bool
    descriptions: Sequence[str]
    warnings: Sequence[str]
    failures: Sequence[str]


def results_folder(out: Path, overwrite: bool, inputs: Iterable[Path]) -> ResultsFolder:
    return ResultsFolder(out, "replay", _FILES, overwrite=overwrite, inputs=inputs)


def files_of_position(name: str, length: int, extras: part.Extras) -> Iterator[str]:
    """Those asked for by `extras`, so that what stands in their way is found before the work."""
    if extras.masks:
        yield from (f"masks/{file_name(name)}/{mask}" for mask in mask_files(length))
    if extras.video:
        yield f"video/{file_name(name)}.mp4"
    if extras.geff:
        yield f"tracks/{file_name(name)}.geff/.zattrs"


def file_name(position: str) -> str:
    """The position's name, or if a file system would not take it, a distinct likeness."""
    safe = _UNSAFE_IN_FILE_NAME.sub("_", position)
    safe = safe.encode(errors="replace")[:_MAX_FILE_NAME_BYTES].decode(errors="ignore")
    digest = hashlib.sha256(position.encode(errors="replace")).hexdigest()
    return position if safe == position else f"{safe}_{digest[:6]}"


def pictures_of(positions: Sequence[str]) -> dict[str, tuple[str, str]]:
    """For each of a replay's positions, in their order: its page, and its anchor there."""
    if len(positions) > MAX_POSITIONS_IN_ONE_REPORT:
        return {name: (f"positions/{file_name(name)}.html", "") for name in positions}
    return {name: (REPORT_FILE, f"#position-{k}") for k, name in enumerate(positions, 1)}


def publish(out: Path, parts: Sequence[Path], notes: RunNotes) -> list[Summary]:
    """Write everything into the empty folder `out`. The parts stay, so it can be done again."""
    summaries = [Summary.model_validate_json((p / part.SUMMARY_FILE).read_bytes()) for p in parts]
    record = notes.record.model_copy(update={"positions": {s.name: s.origin for s in summaries}})
    (out / RECORD_FILE).write_text(record.model_dump_json(indent=1), encoding="utf-8")
    for folder, summary in zip(parts, summaries, strict=True):
        name = file_name(summary.name)
        for mask in (folder / part.MASKS_FOLDER).glob("*"):
            _copy(mask, out / "masks" / name / mask.name)
        if (folder / part.VIDEO_FILE).exists():
            _copy(folder / part.VIDEO_FILE, out / "video" / f"{name}.mp4")
        if (folder / part.TRACKS_FOLDER).exists():
            shutil.copytree(folder / part.TRACKS_FOLDER, out / "tracks" / f"{name}.geff")
    _join_cells(out / part.CELLS_FILE, parts, summaries)
    for name, columns in part.COLUMNS_OF.items():
        with _table(out / name, columns) as joined:
            for folder in parts:
                copy_rows(folder / name, joined)
    with (out / SIGHTINGS_FILE).open("w", encoding="utf-8", newline="") as sightings:
        for folder in parts:
            copy_rows(folder / SIGHTINGS_FILE, sightings)
    _write_tables(out, summaries)
    write_stamp(out, [out / RECORD_FILE, *sorted(out.glob("*.csv"))])
    _write_reports(out, parts, summaries, notes)
    return summaries


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


@contextlib.contextmanager
def _table(path: Path, columns: Sequence[str]) -> Iterator[io.TextIOWrapper]:
    with path.open("w", encoding="utf-8", newline="") as file:
        TableWriter(file, columns).write([columns])
        yield file


def _join_cells(path: Path, parts: Sequence[Path], summaries: Sequence[Summary]) -> None:
    columns = list(dict.fromkeys(name for summary in summaries for name in summary.cell_columns))
    with _table(path, columns) as joined:
        for folder, summary in zip(parts, summaries, strict=True):
            if summary.cell_columns == columns and not summary.columns_grew:
                copy_rows(folder / path.name, joined)
            else:
                rearrange_rows(folder / path.name, summary.cell_columns, joined, columns)


def _trigger_ids(summaries: Sequence[Summary]) -> list[list[int]]:
    """By position: those of the live run if it gave them all, or else counted from 1."""
    live_ids = {number for summary in summaries for number in summary.live_ids} - {0}
    if len(live_ids) == sum(len(summary.triggers) for summary in summaries):
        return [summary.live_ids for summary in summaries]
    numbers = itertools.count(1)
    return [[next(numbers) for _ in summary.triggers] for summary in summaries]


def _write_tables(out: Path, summaries: Sequence[Summary]) -> None:
    triggers = [trigger for summary in summaries for trigger in summary.triggers]
    ids = itertools.chain.from_iterable(_trigger_ids(summaries))
    numbered = (trigger.fields(number) for trigger, number in zip(triggers, ids, strict=True))
    write_table(out / "triggers.csv", TRIGGER_COLUMNS, numbered)
    if held := [trigger for summary in summaries for trigger in summary.held_back]:
        write_table(out / "held_back.csv", HELD_COLUMNS, map(held_row, held))
    counts = (
        (summary.name, label, count, summary.sound_count)
        for summary in summaries
        for label, count in summary.class_counts.items()
    )
    write_table(out / CLASSES_FILE, ("position", "label", "nuclei", "frames"), counts)
    write_table(out / "positions.csv", (*_POSITION_COLUMNS, "warnings"), _position_rows(summaries))


def _position_rows(summaries: Sequence[Summary]) -> Iterator[tuple[object, ...]]:
    for s in summaries:
        diameter_px = s.origin.diameter_px and round(s.origin.diameter_px, 1)
        counts = (s.frame_count, s.nucleus_count, len(s.triggers))
        yield s.name, str(s.origin.recording), *counts, diameter_px, " ".join(s.warnings)


def _section_lines(folder: Path, ids: Iterator[int]) -> Iterator[Markup]:
    with (folder / part.SECTION_FILE).open(encoding="utf-8") as lines:
        for line in lines:  # They were escaped when they were rendered.
            has_id = _ID_PLACEHOLDER in line
            yield Markup(line.replace(_ID_PLACEHOLDER, str(next(ids))) if has_id else line)


def _write_reports(
    out: Path, parts: Sequence[Path], summaries: Sequence[Summary], notes: RunNotes
) -> None:
    def write(path: Path, shown: Sequence[int], sections: Sequence[int], links: list[str]) -> None:
        write_page(
            path,
            __package__,
            "report.html",
            notes=notes,
            is_whole_run=path.parent == out,
            summaries=[summaries[k] for k in shown],
            sections=[_section_lines(parts[k], iter(ids[k])) for k in sections],
            links=links,
        )

    ids, everyone = _trigger_ids(summaries), range(len(parts))
    if len(parts) <= MAX_POSITIONS_IN_ONE_REPORT:
        write(out / REPORT_FILE, everyone, everyone, [])
        return
    links = [page for page, _ in pictures_of([summary.name for summary in summaries]).values()]
    for k, link in enumerate(links):
        write(out / link, [k], [k], [])
    write(out / REPORT_FILE, everyone, [], links)
