"""The tracks of hela/02 as an outside scorer, traccuracy, sees them."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from traccuracy import run_metrics
from traccuracy.loaders import load_ctc_data
from traccuracy.matchers import CTCMatcher
from traccuracy.metrics import CTCMetrics

from benchmarks.figures import Figure, data_folder
from benchmarks.movies import HELA_INTERVAL_S


def measure() -> Iterator[Figure]:
    movie, truth = data_folder() / "movies/hela/02", data_folder() / "movies/hela/02_GT/TRA"
    with tempfile.TemporaryDirectory() as out:
        options = ["--out", out, "--interval", str(HELA_INTERVAL_S), "--masks"]
        command = [sys.executable, "-m", "cellcue", "replay", movie, *options]
        subprocess.run(command, check=True, capture_output=True)
        found = load_ctc_data(str(Path(out) / "masks" / movie.name))
    (scores,), _ = run_metrics(load_ctc_data(str(truth)), found, CTCMatcher(), [CTCMetrics()])
    for name in ("DET", "LNK", "TRA"):
        yield Figure(f"hela/02, edge strip included: {name}", scores["results"][name])
