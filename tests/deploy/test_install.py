"""The real scripts in a scratch root, from a kit whose Python is the one running the tests."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.support import program, unavailable

PROJECT = Path(__file__).parents[2]


@pytest.fixture
def kit(tmp_path):
    program("systemd-sysusers")
    if os.geteuid() != 0:
        unavailable("the installer needs root")
    kit = shutil.copytree(PROJECT / "deploy/jetson", tmp_path / "kit")
    shutil.copytree(PROJECT / "systemd", kit, dirs_exist_ok=True)
    (kit / "build-kit.sh").unlink()
    python = tmp_path / "python/bin/python3.11"
    python.parent.mkdir(parents=True)
    (tmp_path / "python/lib/python3.11").mkdir(parents=True)
    # The tests' own kernel cache is warm, and the installation's would not be.
    warm_cache = shlex.quote(os.environ.get("NUMBA_CACHE_DIR", ""))
    python.write_text(
        f'#!/bin/sh\nNUMBA_CACHE_DIR={warm_cache} exec {shlex.quote(sys.executable)} "$@"\n'
    )
    python.chmod(0o755)
    with tarfile.open(kit / "runtime.tar", "w") as runtime:
        runtime.add(tmp_path / "python", "python")
    (kit / "architecture").write_text(platform.machine())
    seal(kit)
    return kit


@pytest.fixture
def root(tmp_path):
    """Its cellcue user has root's id, since no other could reach the tests' Python."""
    etc = tmp_path / "scratch root" / "etc"
    etc.mkdir(parents=True)
    (etc / "passwd").write_text("cellcue:x:0:0::/var/lib/cellcue:/usr/sbin/nologin\n")
    (etc / "group").write_text("cellcue:x:0:\n")
    return etc.parent


def seal(kit):
    files = [file.name for file in kit.iterdir() if file.is_file() and file.name != "SHA256SUMS"]
    (kit / "SHA256SUMS").write_bytes(subprocess.check_output(["sha256sum", *files], cwd=kit))


def script(path, root, *options):
    return subprocess.run(["bash", path, *options, "--root", root], capture_output=True, text=True)


def releases(root):
    return list((root / "opt/cellcue/releases").iterdir())


def test_install_upgrade_and_uninstall(kit, root):
    done = script(kit / "install.sh", root)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "ok   frame" in done.stdout
    assert (root / "etc/udev/rules.d/99-cellcue.rules").is_file()
    enabled = root / "etc/systemd/system/multi-user.target.wants/cellcue.service"
    assert enabled.is_symlink()
    command = root / "usr/local/bin/cellcue"
    assert b"doctor" in subprocess.check_output([command, "--help"])
    config, secret = root / "etc/cellcue/cellcue.toml", root / "etc/cellcue/keys/server.key_secret"
    assert secret.stat().st_mode & 0o077 == 0
    [first] = releases(root)

    config.write_text("diametre = 30\n")
    refused = script(kit / "install.sh", root)
    assert refused.returncode == 1
    assert "Did you mean 'diameter'" in refused.stdout
    assert releases(root) == [first] == [(root / "opt/cellcue/current").resolve()]

    config.write_text('diameter = 30\nkeys = "keys"\n')
    journal = root / "var/lib/cellcue/journal"
    journal.write_text("three days of triggers")
    kept = {file: file.read_bytes() for file in (config, secret, journal)}
    assert script(kit / "install.sh", root).returncode == 0
    assert releases(root) == [command.resolve().parent] != [first]

    assert script(root / "opt/cellcue/uninstall.sh", root).returncode == 0
    assert {file: file.read_bytes() for file in kept} == kept
    assert not any(map(os.path.lexists, (root / "opt/cellcue", command, enabled)))

    purged = script(kit / "uninstall.sh", root, "--purge")
    assert purged.returncode == 0, purged.stderr
    assert list(root.rglob("*cellcue*")) == []
    assert "cellcue" not in (root / "etc/passwd").read_text()


def test_a_damaged_or_foreign_kit_installs_nothing(kit, root):
    (kit / "architecture").write_text("riscv64")
    assert "damaged or incomplete" in script(kit / "install.sh", root).stderr
    seal(kit)
    assert "the kit is for riscv64" in script(kit / "install.sh", root).stderr
    assert releases(root) == []
