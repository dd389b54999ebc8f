"""What the benchmarks of replay and of screens share."""

import contextlib
import io
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.figures import data_folder
from cellcue.cli.replay import app


def hela_folder() -> Path:
    return data_folder().absolute() / "movies/hela/02"


def linked_hela(folder: Path, frame_count: int) -> Path:
    """The HeLa movie played to and fro, so that any length keeps its tracks."""
    files = sorted(hela_folder().glob("*.tif"))
    to_and_fro = files + files[-2:0:-1]
    folder.mkdir(parents=True)
    for seq in range(frame_count):
        (folder / f"t{seq}.tif").symlink_to(to_and_fro[seq % len(to_and_fro)])
    return folder


def replay_here(*arguments: object) -> None:
    """`cellcue replay` in this process, so without its start-up."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        app([*map(str, arguments), "--overwrite"], standalone_mode=False)


def command_seconds(*arguments: object) -> float:
    """The time that the real `cellcue replay` takes, from start to exit."""
    command = [sys.executable, "-m", "cellcue", "replay", *map(str, arguments), "--overwrite"]
    start_s = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start_s
