"""Finding a bundle, and turning its bytes into a checked `Bundle` and back."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import cellcue_zoo
from cellcue.bundle import archive
from cellcue.bundle.classifier import Bundle
from cellcue.bundle.manifest import Manifest, OtherVersionError, parse_manifest
from cellcue.bundle.self_check import expected_results, run_self_check
from cellcue.core.limits import MAX_BUNDLE_BYTES
from cellcue.errors import CellcueError

DEFAULT_BUNDLE = "hela-h2b"
SUFFIX = ".cue"


def load_bundle(source: Path | str | None = None) -> Bundle:
    """Load and check a `.cue` file, or a shipped bundle by its name; None is `hela-h2b`."""
    path = bundle_path(source)
    if path.stat().st_size > MAX_BUNDLE_BYTES:
        raise CellcueError(f"{path} is larger than a bundle may be: {MAX_BUNDLE_BYTES >> 20} MB.")
    return parse_bundle(path.read_bytes(), path)


def bundle_path(source: Path | str | None) -> Path:
    shipped = {path.stem: path for path in Path(cellcue_zoo.__file__).parent.glob(f"*{SUFFIX}")}
    name = DEFAULT_BUNDLE if source is None else str(source)
    path = shipped.get(name) or Path(name).expanduser()
    if not path.is_file():
        raise CellcueError(
            f"The bundle {name} {'is not a file' if path.exists() else 'does not exist'}: "
            f"give the path of a {SUFFIX} file, or a shipped bundle ({', '.join(shipped)})."
        )
    return path


def parse_bundle(packed: bytes, source: object) -> Bundle:
    try:
        members = archive.unpack(packed)
        manifest = parse_manifest(members[archive.MANIFEST])
        bundle = Bundle(manifest, members, hashlib.sha256(packed).hexdigest())
        run_self_check(bundle)
    except OtherVersionError as error:
        raise CellcueError(f"{source} was made for another cellcue: {error}.") from error
    except CellcueError as error:
        raise CellcueError(
            f"{source} is damaged or is not a bundle: {str(error).rstrip('.')}. "
            "Copy it again, or train it again."
        ) from error
    return bundle


def build_bundle(manifest: Manifest, classifier: bytes, learned: Sequence[bytes] = ()) -> Bundle:
    """A bundle of these ONNX graphs, read back from the bytes that `bundle_bytes` gives."""
    members = archive.Members({archive.learned_member(i): graph for i, graph in enumerate(learned)})
    members[archive.CLASSIFIER] = classifier
    members[archive.MANIFEST] = manifest.model_dump_json(indent=1).encode()
    members |= expected_results(Bundle(manifest, members))
    return parse_bundle(archive.pack(members), f"The new bundle {manifest.name}")


def bundle_bytes(bundle: Bundle) -> bytes:
    return archive.pack(bundle.members)
