"""Which paths are recordings, and which reader opens each."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from cellcue.errors import CellcueError
from cellcue.io.files import SET_ASIDE_FOLDER
from cellcue.io.readers.experiment import is_experiment, open_experiment
from cellcue.io.readers.folder import (
    PLANE_SUFFIXES,
    open_folder,
    open_picture,
    plane_files,
    usual_layout,
    visible_entries,
)
from cellcue.io.readers.leica import open_lif
from cellcue.io.readers.names import place_files
from cellcue.io.readers.ndtiff import is_ndtiff, open_ndtiff
from cellcue.io.readers.nikon import open_nd2
from cellcue.io.readers.ome_zarr import is_zarr, open_zarr
from cellcue.io.readers.stack import Source
from cellcue.io.readers.tiff import companions
from cellcue.io.readers.zeiss import open_czi

_VENDOR_READERS = {".nd2": open_nd2, ".czi": open_czi, ".lif": open_lif}
_FILE_READERS = {
    **dict.fromkeys((*PLANE_SUFFIXES, ".btf", ".tf8", ".lsm"), open_picture),
    **_VENDOR_READERS,
}
_FORMATS = "TIFF, PNG, ND2, CZI and LIF files, NDTiff, OME-Zarr and folders of TIFF or PNG planes"
# Sub-folders that part one recording by time, channel or z, as ImageXpress's `TimePoint_1` does.
_PART_FOLDER = re.compile(r"(?i)(timepoint|time|t|zstep|z|channel|ch)[_\- ]?\d+")
_RESULTS_FOLDER = re.compile(rf"masks|tracks|{SET_ASIDE_FOLDER}(-\d+)?")


def open_source(path: Path, template: str | None, resources: contextlib.ExitStack) -> Source:
    if path.is_file():
        if path.name == "NDTiff.index" or ("NDTiffStack" in path.name and is_ndtiff(path.parent)):
            return open_ndtiff(path.parent, resources)
        if path.suffix.lower() not in _FILE_READERS:
            raise CellcueError(f"this kind of file cannot be read. cellcue reads {_FORMATS}.")
        return _FILE_READERS[path.suffix.lower()](path, resources)
    if not path.is_dir():
        raise CellcueError("there is no such file or folder.")
    if is_zarr(path):
        return open_zarr(path)
    if is_ndtiff(path):
        return open_ndtiff(path, resources)
    if template is None and is_experiment(path):
        return open_experiment(path)
    if planes := _planes(path, template):
        return open_folder(path, planes, template)
    inside = _recordings_inside(path, template)
    if not inside:
        raise CellcueError(f"it holds no recording. cellcue reads {_FORMATS}.")
    if len(inside) > 1:
        raise CellcueError(f"it holds {len(inside)} recordings: name one, such as {inside[0]}.")
    return open_source(inside[0], template, resources)


def find_recordings(paths: Iterable[Path], template: str | None) -> list[Path]:
    """`paths`, with each folder of recordings replaced by them, and each recording listed once."""
    found = []
    for path in paths:
        is_collection = path.is_dir() and not _is_recording(path, template)
        found += (_recordings_inside(path, template) if is_collection else None) or [path]
    return _once_each(found)


def check_not_loose_frames(paths: Sequence[Path], is_timed: bool) -> None:
    """A shell turns `movie/*.tif` into many recordings of one frame, in which nothing divides."""
    are_pictures = all(path.suffix.lower() in PLANE_SUFFIXES and path.is_file() for path in paths)
    if not are_pictures or len({path.parent for path in paths}) > 1 or not _are_parts(list(paths)):
        return
    try:
        places = place_files([path.name for path in paths], None).values()
    except CellcueError:
        return
    if len({place.time for place in places if is_timed or not place.guessed_time}) > 1:
        raise CellcueError(
            f"{paths[0].name} to {paths[-1].name} look like the frames of one movie: "
            f"give their folder, {paths[0].absolute().parent}, instead."
        )


def _is_recording(folder: Path, template: str | None) -> bool:
    is_labelled = is_zarr(folder) or is_ndtiff(folder) or is_experiment(folder)
    return is_labelled or bool(_planes(folder, template))


def _recordings_inside(folder: Path, template: str | None) -> list[Path]:
    found = []
    for path in visible_entries(folder):
        if not path.is_dir():
            found += [path] if path.suffix.lower() in _FILE_READERS else []
        elif _RESULTS_FOLDER.fullmatch(path.name) and (folder / "replay.json").exists():
            continue  # An earlier replay's.
        elif _is_recording(path, template):
            found.append(path)
        elif not folder.resolve().is_relative_to(path.resolve()):  # A link may lead in a circle.
            found += _recordings_inside(path, template)
    movies = [path for path in found if path.suffix.lower() != ".png"]
    return _once_each(movies or found)


def _once_each(paths: list[Path]) -> list[Path]:
    kept, covered = [], set()
    for path in paths:
        if (resolved := path.resolve()) not in covered:
            kept.append(path)
            is_linked = ".ome." in path.name.lower() or "_MMStack" in path.name
            covered |= {p.resolve() for p in companions(path)} if is_linked else {resolved}
    return kept


def _planes(folder: Path, template: str | None) -> list[Path]:
    """The files of `folder` if together they are one recording, and otherwise none."""
    if template is not None:
        levels = [folder]
        for _ in re.findall(r"[/\\]", template):
            levels = [path for level in levels for path in visible_entries(level) if path.is_dir()]
        return [path for level in levels for path in plane_files(level)]
    files = plane_files(folder)
    entries = visible_entries(folder)
    # A snapshot or two beside each of a vendor's files do not make a movie.
    if len(files) > 1 + 2 * sum(path.suffix.lower() in _VENDOR_READERS for path in entries):
        return files if _are_parts(files) else []
    parts = [path for path in entries if _PART_FOLDER.fullmatch(path.name) and path.is_dir()]
    return [path for part in parts for path in plane_files(part) or _planes(part, None)]


def _are_parts(files: list[Path]) -> bool:
    """False for whole movies, each in its file or linked by their own metadata."""
    tiffs = [path for path in files if path.suffix.lower() != ".png"]
    if 2 * len(tiffs) > len(files) or (tiffs and len(files) - len(tiffs) < 3):
        files = tiffs
    if len(files) < 2 or len(companions(files[0])) > 1:
        return False
    try:
        layout = usual_layout(files)
    except Exception:  # Each is then opened on its own, and reported.
        return False
    axes = {axis for axis, size in zip(layout.axes, layout.sizes, strict=True) if size > 1}
    if axes <= set("CS") or (axes <= set("CSZ") and not layout.time_may_be_misnamed):
        return True
    with contextlib.suppress(CellcueError):
        places = place_files([path.name for path in files], None).values()
        return "T" not in axes and len({p.time for p in places if not p.guessed_time}) > 1
    return False
