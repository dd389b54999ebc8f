"""The README and the tutorial, followed block by block as a new user would."""

import contextlib
import csv
import os
import re
import shlex
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import pytest

from cellcue.journal import read_journal
from cellcue.sim import Specimen
from cellcue_trainer.labelling.sources import digest_of
from tests.support import run
from tests.trainer.labelling.test_page import press, visit

PROJECT = Path(__file__).parents[2]
# They need the Makefile or a package index. `.ci/run` is where they run.
INSTALLING = ("make", "pip")


def blocks(page):
    text = (PROJECT / page).read_text(encoding="utf-8")
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


class Reader:
    """Types what the page says. A command that goes on running gets a terminal of its own."""

    def __init__(self, folder, page, terminals):
        self.folder, self.page, self.terminals = folder, page, terminals
        self.env = os.environ | {"HOME": str(folder), "XDG_STATE_HOME": str(folder / "state")}

    def follow(self, language, text):
        if language == "python":
            subprocess.run([sys.executable, "-c", text], cwd=self.folder, check=True)
        elif language == "toml":
            (self.folder / "cellcue.toml").write_text(text)
        else:
            for line in text.replace("\\\n", "").splitlines():
                self.type(*shlex.split(line, comments=True))

    def type(self, command, *arguments):
        if command in INSTALLING:
            return
        if arguments[0] == "label":
            with self.terminal(command, arguments, r"Label at (\S+)") as found:
                self.label(found[1], arguments[3::2])
        elif arguments[0] == "serve":
            self.terminals.enter_context(self.terminal(command, arguments, "Ready"))
        elif arguments[0] == "watch":
            found = self.terminals.enter_context(self.terminal(command, arguments, r"Open (\S+)"))
            assert b"cellcue" in urllib.request.urlopen(found[1]).read()
        else:
            done = run(command, *arguments, cwd=self.folder, env=self.env)
            assert done.returncode == 0, done.stderr

    @contextlib.contextmanager
    def terminal(self, command, arguments, awaited):
        log = self.folder / f"{arguments[0]}.log"
        line = [Path(sys.executable).with_name(command), *arguments]
        with (
            log.open("w") as file,
            subprocess.Popen(line, cwd=self.folder, env=self.env, stdout=file, stderr=file) as job,
        ):
            try:
                while not (found := re.search(awaited, log.read_text())):
                    assert job.poll() is None, log.read_text()
                    time.sleep(0.1)
                yield found
            finally:
                job.send_signal(signal.SIGTERM)

    def label(self, url, classes):
        """The simulator's truth stands in for the biologist."""
        specimen = Specimen(dividing_share=0.5)
        times_s = {digest_of(frame.planes): frame.time_s for frame in specimen.frames(40)}
        digest, x_px, y_px = visit(self.page, url)
        for _ in range(70):
            cells = specimen.cells_at(times_s[digest])
            phase = cells.phase[np.hypot(cells.x_px - x_px, cells.y_px - y_px).argmin()]
            digest, x_px, y_px = press(self.page, str(classes.index(phase) + 1))


@pytest.fixture
def reader(tmp_path, page):
    with contextlib.ExitStack() as terminals:
        yield Reader(tmp_path, page, terminals)


def test_readme(reader):
    reader.follow(*blocks("docs/tutorial.md")[0])  # The README takes a movie for granted.
    for block in blocks("README.md"):
        reader.follow(*block)
    assert "anaphase_onset" in (reader.folder / "results/report.html").read_text()


def test_tutorial(reader):
    for block in blocks("docs/tutorial.md"):
        reader.follow(*block)
    reader.terminals.close()
    with (reader.folder / "second/triggers.csv").open(encoding="utf-8-sig") as file:
        replayed = [(row["rule"], int(row["seq"])) for row in csv.DictReader(file)]
    (journal,) = reader.folder.rglob("journal")
    live = [entry.fields for entry in read_journal(journal.parent) if entry.outcome == "dry_run"]
    assert {rule for rule, _ in replayed} == {"anaphase_onset", "arm"}
    assert [(fields["rule"], fields["seq"]) for fields in live] == replayed
