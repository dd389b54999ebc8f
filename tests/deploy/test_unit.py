import configparser
import subprocess
import sys
from pathlib import Path

from tests.support import program

SYSTEMD = Path(__file__).parents[2] / "systemd"
NEWER_THAN_245 = {
    *("ProtectProc", "ProcSubset", "PrivateIPC", "LoadCredential", "NoExecPaths"),
    *("SocketBindAllow", "RestrictFileSystems", "RestrictNetworkInterfaces"),
    *("RestartSteps", "RestartMaxDelaySec"),
}
BREAK_NUMBA_OR_SERIAL = {"MemoryDenyWriteExecute", "PrivateDevices", "ProtectClock", "DeviceAllow"}


def test_systemd_accepts_the_unit(tmp_path):
    command = str(Path(sys.executable).with_name("cellcue"))
    text = (SYSTEMD / "cellcue.service").read_text()
    unit = tmp_path / "cellcue.service"
    unit.write_text(text.replace("/opt/cellcue/current/cellcue", command))
    done = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"cellcue" not in done.stderr


def test_the_unit_suits_a_jetson():
    unit = configparser.ConfigParser()
    unit.optionxform = str
    unit.read(SYSTEMD / "cellcue.service")
    service = unit["Service"]
    assert not set(service) & (NEWER_THAN_245 | BREAK_NUMBA_OR_SERIAL)
    assert (service["Type"], service["Restart"]) == ("notify", "always")
    assert "WatchdogSec" in service
    assert "AF_UNIX" in service["RestrictAddressFamilies"]


def test_the_user_is_created_with_access_to_serial_ports(tmp_path):
    (tmp_path / "etc").mkdir()
    declaration = (SYSTEMD / "cellcue.sysusers").read_bytes()
    command = [program("systemd-sysusers"), f"--root={tmp_path}", "-"]
    subprocess.run(command, input=declaration, check=True)
    assert ":/var/lib/cellcue:" in (tmp_path / "etc/passwd").read_text()
    groups = (tmp_path / "etc/group").read_text().splitlines()
    assert any(line.startswith("dialout:") and line.endswith(":cellcue") for line in groups)
