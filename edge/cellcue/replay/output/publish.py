"""Joining the positions' parts into the files that the user sees."""

import hashlib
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
from cellcue.replay.output import part
from cellcue.replay.output.masks import mask_files
from cellcue.replay.output.summary import Summary
from cellcue.replay.provenance import RECORD_FILE, ReplayRecord

REPORT_FILE = "report.html"
CLASSES_FILE = "classes.csv"
MAX_POSITIONS_IN_ONE_REPORT = 8

_FILES = (
    *(REPORT_FILE, RECORD_FILE, part.CELLS_FILE, part.FRAMES_FILE),
    *("triggers.csv", "held_back.csv", "positions.csv", CLASSES_FILE),
)
_POSITION_COLUMNS = ("position", "recording", "frames", "nuclei", "triggers", "diameter_px")
_UNSAFE_IN_FILE_NAME = re.compile(
    r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$|^(?=(?i:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))'
)
_MAX_FILE_NAME_BYTES = 200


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


def file_name(position: str) -> str:
    """The position's name, or if a file system would not take it, a distinct likeness."""
    safe = _UNSAFE_IN_FILE_NAME.sub("_", position)
    safe = safe.encode(errors="replace")[:_MAX_FILE_NAME_BYTES].decode(errors="ignore")
    digest = hashlib.sha256(position.encode(errors="replace")).hexdigest()
    return position if safe == position else f"{safe}_{digest[:6]}"


def publish(
    out: Path, parts: Sequence[Path], extras: part.Extras, notes: RunNotes
) -> list[Summary]:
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
    _join(out / part.CELLS_FILE, parts, extras.cell_columns)
    _join(out / part.FRAMES_FILE, parts, part.FRAME_COLUMNS)
    _write_tables(out, summaries)
    _write_reports(out, parts, summaries, notes)
    return summaries


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def _join(path: Path, parts: Sequence[Path], columns: Sequence[str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as joined:
        TableWriter(joined, columns).write([columns])
        joined.flush()
        for folder in parts:
            with (folder / path.name).open("rb") as rows:
                shutil.copyfileobj(rows, joined.buffer)


def _write_tables(out: Path, summaries: Sequence[Summary]) -> None:
    triggers = [trigger for summary in summaries for trigger in summary.triggers]
    live_ids = [number for summary in summaries for number in summary.live_ids]
    ids = live_ids if len(set(live_ids) - {0}) == len(triggers) else range(1, len(triggers) + 1)
    numbered = (trigger.fields(number) for trigger, number in zip(triggers, ids, strict=True))
    write_table(out / "triggers.csv", TRIGGER_COLUMNS, numbered)
    if held := [trigger for summary in summaries for trigger in summary.held_back]:
        rows = (trigger.fields(0) | {"reason": trigger.held_back} for trigger in held)
        write_table(out / "held_back.csv", (*TRIGGER_COLUMNS[1:], "reason"), rows)
    counts = (
        (summary.name, label, count, summary.frame_count)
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


def _section_lines(folder: Path) -> Iterator[Markup]:
    with (folder / part.SECTION_FILE).open(encoding="utf-8") as lines:
        yield from map(Markup, lines)  # They were escaped when they were rendered.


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
            sections=[_section_lines(parts[k]) for k in sections],
            links=links,
        )

    everyone = range(len(parts))
    if len(parts) <= MAX_POSITIONS_IN_ONE_REPORT:
        write(out / REPORT_FILE, everyone, everyone, [])
        return
    links = [f"positions/{file_name(summary.name)}.html" for summary in summaries]
    for k, link in enumerate(links):
        write(out / link, [k], [k], [])
    write(out / REPORT_FILE, everyone, [], links)
