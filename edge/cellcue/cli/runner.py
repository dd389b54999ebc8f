"""What the two commands have in common: how they are put together and how they fail."""

import sys
from collections.abc import Iterable
from types import ModuleType

import typer

from cellcue.errors import CellcueError


def run_commands(description: str, modules: Iterable[ModuleType]) -> None:
    """Run the command line made of each module's `app`; bad input ends it with one message."""
    # Plain help, because importing rich would double the time that --help takes.
    app = typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for module in modules:
        app.add_typer(module.app)
    # A name with an accent must not end a run whose output is piped to a narrower encoding.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except (CellcueError, OSError) as error:
        sys.exit(f"Error: {error}")
