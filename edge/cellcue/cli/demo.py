import signal
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def demo(
    micro_manager: Annotated[
        bool,
        typer.Option("--micro-manager", help="Drive a simulated Micro-Manager microscope instead."),
    ] = False,
    follow: Annotated[
        bool,
        typer.Option("--follow", help="Follow 100 metaphase cells to anaphase on that microscope."),
    ] = False,
) -> None:
    """Watch cellcue catch divisions in a simulated specimen.

    Frames go through the real daemon to a virtual controller. The status is 1 if the event F1
    is under 0.9, or with --follow if under 97% of the follows end in one timely, centred pulse.
    """
    if follow:
        from cellcue.demo.follow import run_demo
    elif micro_manager:
        from cellcue.demo.micromanager import run_demo
    else:
        from cellcue.demo.divisions import run_demo

    # Ended like Ctrl-C, so that the daemon is stopped and its folder removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    raise typer.Exit(0 if run_demo() else 1)
