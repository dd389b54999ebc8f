"""Helpers for tests that need data, a system program or one of our commands."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def unavailable(reason):
    """Skip for a user; fail in CI, where every test must run."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def data_folder():
    if not os.environ.get("CELLCUE_DATA"):
        unavailable("needs the public data sets: set CELLCUE_DATA to their folder")
    return Path(os.environ["CELLCUE_DATA"])


def program(name):
    return shutil.which(name) or unavailable(f"needs the program {name}")


def run(command, *arguments, **options):
    """Run `cellcue` or `cellcue-trainer` as a user would. It must never show a traceback."""
    script = Path(sys.executable).with_name(command)
    done = subprocess.run([script, *map(str, arguments)], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done
