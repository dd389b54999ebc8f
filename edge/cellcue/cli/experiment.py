from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def run(
    experiment: Annotated[Path, typer.Argument(help="The experiment's TOML file.")],
    calibrate: Annotated[
        bool,
        typer.Option("--calibrate", help="Only calibrate the stage, and add that to the file."),
    ] = False,
) -> None:
    """Run a survey and its responses on a Micro-Manager microscope. Ctrl-C ends it cleanly."""
    import signal

    from cellcue.cli import running

    # Ended like Ctrl-C, so that the microscope's settings are put back.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    (running.calibrate if calibrate else running.run)(experiment)
