"""The doctor's checks of the machine. `root` is where `/sys` and `/etc` are looked for."""

import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cellcue.compute.pool import available_cores
from cellcue.service.config import ServeConfig

_LEAST_FREE_BYTES = 100e6
_HEADER_UART = "ttyTHS0"
_DEBUG_CONSOLE = "ttyTCU0"


@dataclass(frozen=True)
class Finding:
    """`fix` says what to do about a warning or a failure."""

    verdict: Literal["ok", "warn", "FAIL"]
    text: str
    fix: str = ""


def check_cores(root: Path) -> Finding:
    cpus, usable = root / "sys/devices/system/cpu", available_cores()
    if not (cpus / "online").exists():
        return Finding("ok", f"{usable} cores")
    online, present = (_count_listed((cpus / name).read_text()) for name in ("online", "present"))
    text = f"{online} of {present} cores online"
    if online < present:
        fix = "sudo nvpmodel -m 0" if _is_jetson(root) else "bring them online with chcpu --enable"
        return Finding("warn", text, fix)
    if usable < online:
        fix = "run without taskset or CPUAffinity"
        return Finding("warn", f"{text}, but this process may use only {usable}", fix)
    return Finding("ok", text)


def check_serial(config: ServeConfig) -> Finding:
    """The port is never opened: that would reset the controller in the middle of a run."""
    if config.dry_run or config.serial is None:
        return Finding(
            "warn",
            "no trigger will reach a controller",
            "set serial to the controller's port, and remove dry_run",
        )
    port = Path(config.serial)
    if not port.exists():
        plugged = ", ".join(map(str, sorted(Path("/dev/serial/by-id").glob("*"))))
        fix = f"set serial to one of: {plugged}" if plugged else "plug the controller in"
        return Finding("FAIL", f"{port} does not exist", fix)
    if not port.is_char_device():
        return Finding("FAIL", f"{port} is not a serial port", "look in /dev/serial/by-id")
    if port.resolve().name == _DEBUG_CONSOLE:
        return Finding("FAIL", f"{port} is the debug console", "use a USB port or /dev/ttyTHS0")
    if not os.access(port, os.R_OK | os.W_OK):
        fix = "sudo usermod -aG dialout $USER, then log in again"
        return Finding("FAIL", f"this user may not open {port}", fix)
    if port.name.startswith(("ttyACM", "ttyUSB")):
        fix = "set serial to its name in /dev/serial/by-id"
        return Finding("warn", f"{port} can get another number when it is plugged in again", fix)
    return Finding("ok", f"{port} can be opened")


def check_nvgetty(config: ServeConfig, root: Path) -> Finding:
    if not any((root / "etc/systemd/system").glob("*.wants/nvgetty.service")):
        return Finding("ok", "not enabled")
    if config.serial is None or Path(config.serial).resolve().name != _HEADER_UART:
        return Finding("ok", f"enabled on /dev/{_HEADER_UART}, which cellcue does not use")
    return Finding(
        "FAIL",
        f"a login prompt shares {config.serial} with the triggers",
        "sudo systemctl disable --now nvgetty",
    )


def check_disk(config: ServeConfig) -> Finding:
    state_dir = config.state_dir
    # Unlike Path.exists, this does not raise inside a folder that the user may not enter.
    nearest = next(filter(os.path.exists, (state_dir, *state_dir.parents)))
    if not nearest.is_dir():
        return Finding("FAIL", f"{nearest} is not a folder", "set state_dir to a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        fix = f"run as the daemon's user, or: sudo chown $USER {shlex.quote(str(nearest))}"
        return Finding("FAIL", f"this user may not write to {nearest}", fix)
    free_bytes = shutil.disk_usage(nearest).free
    text = f"{free_bytes / 1e9:.1f} GB free for {state_dir}"
    if free_bytes < _LEAST_FREE_BYTES:
        return Finding("FAIL", text, "free some space, or set state_dir to another disk")
    cap_bytes = config.journal_mb * 1e6 + config.record * config.record_gb * 1e9
    held_bytes = sum(file.stat().st_size for file in state_dir.rglob("*") if file.is_file())
    if free_bytes + held_bytes < cap_bytes:
        text += f", which may grow to {cap_bytes / 1e9:.1f} GB"
        return Finding("warn", text, "free some space, or lower journal_mb or record_gb")
    return Finding("ok", text)


def _is_jetson(root: Path) -> bool:
    return (root / "etc/nv_tegra_release").exists()


def _count_listed(cpu_list: str) -> int:
    """The number of cores in one of the kernel's lists, such as `0-3,6`."""
    spans = [span.split("-") for span in cpu_list.strip().split(",")]
    return sum(int(span[-1]) - int(span[0]) + 1 for span in spans)
