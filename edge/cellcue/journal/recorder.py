"""Writing a recorded run."""

import errno
import itertools
import shutil
import time
from pathlib import Path

import numpy as np

from cellcue.bundle import Bundle
from cellcue.bundle.loading import bundle_bytes
from cellcue.config import PipelineSettings
from cellcue.core.frame import Frame
from cellcue.core.wire import encode_frame, frame_header
from cellcue.io.files import atomic_path
from cellcue.journal.logbook import Logbook, Record
from cellcue.journal.runs import FOLDER, STEPS_FILE, this_release

# The journal and the system must still have room when recording gives up.
KEEP_FREE_BYTES = 256 * 2**20


class RunWriter:
    """Stores one run. All runs together stay under `max_bytes`, and none is ever deleted."""

    def __init__(self, state_dir: Path, max_bytes: int) -> None:
        self._state_dir = state_dir
        recordings = state_dir / FOLDER
        self._room_bytes = max_bytes - sum(f.stat().st_size for f in recordings.glob("*/*"))
        started = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        folders = (recordings / f"{started}{f'-{n}' if n else ''}" for n in itertools.count())
        self.folder = next(folder for folder in folders if not folder.exists())
        self._steps = Logbook(self.folder / STEPS_FILE, "cellcue run")
        self._setup: tuple[Bundle, PipelineSettings] | None = None
        self._setup_number = 0

    def write_step(
        self, frame: Frame, bundle: Bundle, settings: PipelineSettings, inputs: Record
    ) -> None:
        """Store a frame with the `inputs` that went with it, or raise OSError."""
        self._check_room(frame.size_bytes)
        if self._setup is None or bundle is not self._setup[0] or settings is not self._setup[1]:
            self._write_setup(bundle, settings)
        place = {"offset": self._steps.add_pixels(frame.pixels), "bytes": frame.pixels.nbytes}
        if frame.labels is not None:
            labels = np.frombuffer(encode_frame(frame)[-1], np.uint8)
            place |= {"label_offset": self._steps.add_pixels(labels), "label_bytes": labels.nbytes}
        step = {"frame": frame_header(frame), "setup": self._setup_number}
        self._steps.add_records([inputs | step | place])

    def write_drop(self, position: str, seq: int, reason: str) -> None:
        """Note a frame that never reached the pipeline."""
        self._check_room(0)
        self._steps.add_records([{"dropped": reason, "position": position, "seq": seq}])

    def _check_room(self, size_bytes: int) -> None:
        if self._steps.size_bytes + size_bytes > self._room_bytes:
            raise OSError(errno.EDQUOT, "the recordings have reached record_gb")
        if shutil.disk_usage(self._state_dir).free - size_bytes < KEEP_FREE_BYTES:
            raise OSError(errno.ENOSPC, "the disk is nearly full")

    def _write_setup(self, bundle: Bundle, settings: PipelineSettings) -> None:
        copy = self.folder / f"{bundle.sha256[:16]}.cue"
        if not copy.exists():
            with atomic_path(copy) as scratch:
                self._room_bytes -= scratch.write_bytes(bundle_bytes(bundle))
        values = settings.model_dump(mode="json", include=set(PipelineSettings.model_fields))
        number = self._setup_number + 1
        setup = {"setup": number, "release": this_release(), "bundle": copy.name}
        self._steps.add_records([setup | {"settings": values}])
        self._setup, self._setup_number = (bundle, settings), number
