from pathlib import Path
from typing import Annotated

import typer

from cellcue.cli.read_options import with_read_options
from cellcue.io.readers.options import ReadOptions

app = typer.Typer()


@app.command("link-test")
def link_test(
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take the link's settings from here.")
    ] = None,
    serial: Annotated[str | None, typer.Option(metavar="PORT", help="The controller.")] = None,
    dialect: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="native (default), line, mm-arduino or triggerscope."),
    ] = None,
    baud: Annotated[int | None, typer.Option(help="By default, the dialect's.")] = None,
    template: Annotated[str | None, typer.Option(help="The text of dialect line.")] = None,
    pin: Annotated[int | None, typer.Option(help="By default, the first rule's.")] = None,
    pulse_ms: Annotated[float | None, typer.Option(help="By default, the first rule's.")] = None,
) -> None:
    """Fire one test trigger and print the round trip.

    The pulse is real: make safe whatever the controller drives.
    """
    from cellcue.service.config import load_config
    from cellcue.service.link_check import check_link

    settings = load_config(config, serial=serial, dialect=dialect, baud=baud, template=template)
    check_link(settings, pin, pulse_ms)


@app.command()
@with_read_options
def calibrate(
    read_options: ReadOptions,
    recording: Annotated[
        Path, typer.Argument(help="Overlapping frames of a still specimen, the central one first.")
    ],
    stage: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.csv",
            help="x_um, y_um and optionally path of each frame, if the recording lacks them.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="Add the table to this configuration.")
    ] = None,
) -> None:
    """Fit the map from pixels to stage microns, and report its residual."""
    from cellcue.replay import calibrating

    calibrating.calibrate(recording, stage, out, read_options)
