"""The one TOML file of a daemon: every `serve` option, the rules and the calibration."""

import codecs
import ipaddress
import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from cellcue.client.controller import LiveSettings
from cellcue.config import PipelineSettings
from cellcue.core import endpoints
from cellcue.errors import CellcueError
from cellcue.io.toml import check, read_toml

RELOADABLE = frozenset({"bundle", *PipelineSettings.model_fields})
_PATH_KEYS = ("state_dir", "keys")

Endpoint = Annotated[str, BeforeValidator(str), AfterValidator(endpoints.parse_endpoint)]


def default_state_dir() -> Path:
    """systemd's `StateDirectory`, or else the user's own folder for state."""
    if from_systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(from_systemd.split(":")[0])
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "cellcue"


class ServeConfig(LiveSettings):
    """See docs/daemon.md."""

    frames: Endpoint = endpoints.DEFAULT_FRAMES
    results: Endpoint = endpoints.DEFAULT_RESULTS
    control: Endpoint = endpoints.DEFAULT_CONTROL
    keys: Path | None = None
    allow: tuple[str, ...] = ()

    disarmed: bool = False

    state_dir: Path = Field(default_factory=default_state_dir)
    journal_mb: float = Field(default=1024.0, ge=0.1)
    record: bool = False
    record_gb: float = Field(default=20.0, gt=0)
    queue_mb: float = Field(default=256.0, ge=1)

    @field_validator("allow", mode="before")
    @classmethod
    def _networks(cls, peers: Any) -> tuple[str, ...]:
        listed = peers if isinstance(peers, list | tuple) else [peers]
        words = [word for peer in listed for word in str(peer).replace(",", " ").split()]
        return tuple(_network(word) for word in words)

    def check_sockets(self) -> None:
        """Refuse to open a socket to the network with neither keys nor a list of peers."""
        addresses = {"frames": self.frames, "results": self.results, "control": self.control}
        if len(set(addresses.values())) < len(addresses):
            raise CellcueError("frames, results and control need three different addresses.")
        for name, endpoint in addresses.items():
            if not (endpoints.is_private(endpoint) or self.keys or self.allow):
                raise CellcueError(
                    f"{name} = {endpoint} is not a loopback address, so anyone on the network "
                    "could use it. Give --keys FOLDER (made by cellcue keygen) or --allow ADDRESS."
                )


def load_config(path: Path | None = None, **options: Any) -> ServeConfig:
    """The settings in the file at `path`, overridden by each option that is not None.

    A path in the file is relative to the file, and one in an option to the working folder.
    """
    given = {name: value for name, value in options.items() if value is not None}
    given = _anchor_paths(given, Path.cwd())
    check(ServeConfig, given, "command line")
    if path is None:
        return ServeConfig(**given)
    if not path.is_file():
        raise CellcueError(f"{path} is not a file: give the path of a TOML configuration.")
    if not path.read_bytes().removeprefix(codecs.BOM_UTF8).strip(b"\0 \t\r\n"):
        raise CellcueError(
            f"{path} is empty, as after a failed copy, and would fire on every event without a "
            "cap: copy it again, or leave out --config to use the defaults."
        )
    return check(ServeConfig, _anchor_paths(read_toml(path), path.absolute().parent) | given, path)


def _anchor_paths(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    anchored = dict(values)
    for key in (*_PATH_KEYS, "bundle"):
        if isinstance(values.get(key), str | Path):
            path = folder / Path(values[key]).expanduser()
            names_shipped_bundle = (
                key == "bundle" and path.stem == str(values[key]) and not path.is_file()
            )
            anchored[key] = str(values[key] if names_shipped_bundle else path)
    return anchored


def _network(text: str) -> str:
    try:
        network = ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise ValueError(
            f"{text!r} is not an IP address (192.168.1.20) or a network (192.168.1.0/24)."
        ) from None
    if network.prefixlen == 0:
        raise ValueError(f"{text} is everyone: list the microscope's address, or use keys.")
    return str(network)
