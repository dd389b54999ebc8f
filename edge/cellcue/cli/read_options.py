"""The options of every command that reads a recording."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from cellcue.io.readers.options import ReadOptions


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def _read_options(
    interval: Annotated[
        float | None, _option("SECONDS", "Time between frames, if the recording lacks it.")
    ] = None,
    channel: Annotated[
        list[str] | None,
        _option("NAME|N", "The nuclear channel, by name or from 1. Repeat for further channels."),
    ] = None,
    axes: Annotated[
        str | None, _option("LETTERS", "What the axes really are, such as TYX, TZYX or TC2YX.")
    ] = None,
    z: Annotated[
        str, _option("max|mean|N", "How to flatten z: a projection (max by default) or one slice.")
    ] = "max",
    position: Annotated[
        list[str] | None, _option("NAME", "Read only this position. May be repeated.")
    ] = None,
    names: Annotated[
        str | None,
        _option("TEMPLATE", "How a folder's files are named: '{position}_t{time}_{channel}_{z}'."),
    ] = None,
    pixel_size: Annotated[
        float | None, _option("UM", "Micrometres a pixel, if the recording lacks it.")
    ] = None,
) -> ReadOptions:
    channels, positions = tuple(channel or ()), tuple(position or ())
    return ReadOptions(interval, channels, axes, z, positions, names, pixel_size)


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Put under `@app.command()`: the parameter `read_options` becomes all the options above."""
    added = inspect.signature(_read_options).parameters
    own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [p for p in own if p.name != "read_options"] + list(added.values())

    @functools.wraps(command)
    def run(**values: Any) -> None:
        read_options = _read_options(**{name: values.pop(name) for name in added})
        command(read_options=read_options, **values)

    by_keyword = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in parameters]
    run.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run
