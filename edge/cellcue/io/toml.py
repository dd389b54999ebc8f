"""Reading a TOML file into a checked record, with errors that a user can act on."""

import re
import tomllib
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from cellcue.errors import CellcueError, suggest


class Settings(BaseModel):
    """A frozen record typed by a user, in which an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


Record = TypeVar("Record", bound=BaseModel)


def read_toml(path: Path) -> dict[str, Any]:
    """Return the file's tables, with keys in lower case and `-` in a key read as `_`."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        return _plain_keys(tomllib.loads(text))
    except UnicodeDecodeError as error:
        raise CellcueError(f"{path} is not UTF-8 text: save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        # Quoted in ASCII, which shows up curly quotes and no-break spaces.
        lines = [text.split("\n")[int(n) - 1] for n in re.findall(r"at line (\d+)", str(error))]
        quoted = f": {lines[0][:200]!a}" if lines else "."
        raise CellcueError(f"{path} is not valid TOML: {error}{quoted}") from error


def check(record: type[Record], values: Mapping[str, Any], source: object) -> Record:
    """Build `record` from `values`, or raise an error that lists every fault in `source`."""
    try:
        return record.model_validate(values)
    except ValidationError as error:
        faults = [_describe(record, fault) for fault in error.errors()]
        raise CellcueError("\n".join(f"{source}: {fault}" for fault in faults)) from error


def _plain_keys(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    table = {key.lower().replace("-", "_"): _plain_keys(item) for key, item in value.items()}
    if len(table) < len(value):
        raise CellcueError(f"One key is given in two spellings among: {', '.join(value)}.")
    return table


def _describe(record: type[BaseModel], fault: Mapping[str, Any]) -> str:
    steps = fault["loc"]
    place = "".join(f"[{s + 1}]" if isinstance(s, int) else f".{s}" for s in steps).lstrip(".")
    if fault["type"] == "extra_forbidden":
        return f"unknown key {place}. {suggest(str(steps[-1]), _keys_beside(record, steps))}"
    message = fault["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def _keys_beside(record: type[BaseModel], steps: tuple[str | int, ...]) -> list[str]:
    """The keys allowed in the table that holds the key at `steps`."""
    for step in steps[:-1]:
        if isinstance(step, str) and step in record.model_fields:
            record = _record_within(record.model_fields[step].annotation) or record
    return list(record.model_fields)


def _record_within(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_record_within, typing.get_args(annotation))), None)
