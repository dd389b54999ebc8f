"""A whole experiment as one TOML file. See docs/micro-manager.md."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field, NonNegativeFloat, PositiveFloat, model_validator
from useq import MDASequence

from cellcue.client.controller import LiveSettings
from cellcue.client.micromanager.responses import Follow, Response
from cellcue.client.sender import Client
from cellcue.core import endpoints
from cellcue.errors import CellcueError, suggest
from cellcue.io.toml import Settings, check, read_toml

SIMULATED = "simulated"


class DaemonAddress(Settings):
    frames: str = endpoints.DEFAULT_FRAMES
    results: str = endpoints.DEFAULT_RESULTS
    keys: Path | None = None


class RuleResponse(Settings):
    """A `[[responses]]` table."""

    rule: str
    sequence: MDASequence | None = None
    follow: Follow | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.sequence is None) == (self.follow is None):
            raise ValueError("give either [responses.sequence] or [responses.follow].")
        return self


class ExperimentFile(LiveSettings):
    """`microscope` is a Micro-Manager configuration, or `simulated`."""

    microscope: str
    folder: Path = Path("images")
    survey: MDASequence
    responses: tuple[RuleResponse, ...] = Field(min_length=1)
    daemon: DaemonAddress | None = None
    max_cells: int = 3
    max_delay_s: PositiveFloat = 60.0
    backlash_um: NonNegativeFloat | None = None
    stage_tolerance_um: PositiveFloat = 3.0

    @model_validator(mode="after")
    def _no_idle_keys(self) -> Self:
        for rule, uses in Counter(response.rule for response in self.responses).items():
            if uses > 1:
                raise ValueError(f"rule {rule!r} has two responses: remove one.")
        idle = sorted(self.model_fields_set & set(LiveSettings.model_fields) - {"channels"})
        if self.daemon and idle:
            raise ValueError(f"with [daemon], move {', '.join(idle)} to the daemon's own file.")
        return self

    @property
    def responses_by_rule(self) -> dict[str, Response]:
        return {each.rule: each.follow or each.sequence or MDASequence() for each in self.responses}

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments of `Experiment`."""
        names = ("channels", "max_cells", "max_delay_s", "backlash_um", "stage_tolerance_um")
        return {name: getattr(self, name) for name in names}

    def connect(self) -> Any:
        """A `Client` of the daemon, or without one a `LocalClient`."""
        if self.daemon:
            return Client(**dict(self.daemon))
        from cellcue.client.local import LocalClient

        return LocalClient(**{name: getattr(self, name) for name in LiveSettings.model_fields})


def load_experiment(path: Path) -> ExperimentFile:
    """Paths in the file are relative to it."""
    if not path.is_file():
        raise CellcueError(f"{path} is not a file: give the path of an experiment's TOML file.")
    values, folder = {"folder": "images"} | read_toml(path), path.absolute().parent
    for table, key in ((values, "folder"), (values, "microscope"), (values.get("daemon"), "keys")):
        if isinstance(table, dict) and isinstance(table.get(key), str):
            is_path = (key, table[key].lower()) != ("microscope", SIMULATED)
            table[key] = str(folder / Path(table[key]).expanduser()) if is_path else SIMULATED
    if isinstance(bundle := values.get("bundle"), str) and Path(bundle).stem != bundle:
        values["bundle"] = str(folder / Path(bundle).expanduser())
    experiment = check(ExperimentFile, values, path)
    if faults := list(_ignored_keys(values, experiment, "")):
        raise CellcueError("\n".join(f"{path}: {fault}" for fault in faults))
    return experiment


def _ignored_keys(given: Any, built: Any, place: str) -> Iterator[str]:
    """useq passes over keys that it does not know, so a misspelt exposure would go unnoticed."""
    if isinstance(given, list) and isinstance(built, tuple | list):
        for number, pair in enumerate(zip(given, built, strict=False), 1):
            yield from _ignored_keys(*pair, f"{place}[{number}]")
    elif isinstance(given, list) and hasattr(built, "phases"):
        yield from _ignored_keys(given, built.phases, place)
    elif isinstance(given, Mapping) and isinstance(built, BaseModel):
        known = type(built).model_fields
        for key, value in given.items():
            where = f"{place}.{key}".lstrip(".")
            if key in known:
                yield from _ignored_keys(value, getattr(built, key), where)
            elif built.model_config.get("extra") != "forbid":
                yield f"unknown key {where}. {suggest(key, known)}"
