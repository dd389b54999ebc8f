"""The zip file: its members, and the limits on them."""

import io
import zipfile
from collections.abc import Mapping

from cellcue.core.limits import MAX_BUNDLE_BYTES
from cellcue.errors import CellcueError

MANIFEST = "manifest.json"
CLASSIFIER = "classifier.onnx"
CASCADE = "cascade.onnx"
SEGMENTER = "segmenter.onnx"
MAX_MEMBERS = 64
MAX_MANIFEST_BYTES = 2**20


def learned_member(index: int) -> str:
    return f"learned/{index}.onnx"


def detector_member(index: int) -> str:
    return f"detectors/{index}.onnx"


def pack(members: Mapping[str, bytes]) -> bytes:
    """The same members always give the same bytes: no time stamp is stored."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


class Members(dict[str, bytes]):
    def __missing__(self, name: str) -> bytes:
        raise CellcueError(f"it holds no {name}")


def unpack(packed: bytes) -> Members:
    """Every member, in memory. Sizes are checked before anything is inflated."""
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            entries = archive.infolist()
            _check_limits(entries)
            return Members({entry.filename: _inflate(archive, entry) for entry in entries})
    except CellcueError:
        raise
    except Exception as error:  # zipfile lets a damaged archive raise almost any type.
        raise CellcueError(f"it is not a sound zip file ({error})") from error


def _inflate(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    with archive.open(entry) as member:
        # A read without a size would inflate the whole stream, whatever size the entry states.
        return member.read(entry.file_size + 1)


def _check_limits(entries: list[zipfile.ZipInfo]) -> None:
    if len(entries) > MAX_MEMBERS:
        raise CellcueError(f"it holds more than {MAX_MEMBERS} files")
    if sum(entry.file_size for entry in entries) > MAX_BUNDLE_BYTES:
        raise CellcueError(f"it unpacks to more than {MAX_BUNDLE_BYTES // 2**20} MB")
    for entry in entries:
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise CellcueError("it is compressed by a method other than deflate")
        if entry.filename == MANIFEST and entry.file_size > MAX_MANIFEST_BYTES:
            raise CellcueError(f"its manifest is larger than {MAX_MANIFEST_BYTES // 2**20} MB")
