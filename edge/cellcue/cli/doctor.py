from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red"}


@app.command()
def doctor(
    checks: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CHECK]...", help="Only these: config bundle cores serial nvgetty disk frame."
        ),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            envvar="CELLCUE_CONFIG",
            help="By default /etc/cellcue/cellcue.toml, if it exists.",
        ),
    ] = None,
) -> None:
    """Check this machine and a configuration, and give the fix for each finding.

    Run it as the daemon's user. The status is 1 if a check fails.
    """
    from cellcue.service.doctor import INSTALLED_CONFIG, Doctor

    if config is None and INSTALLED_CONFIG.exists():
        config = INSTALLED_CONFIG
    failed = False
    for name, finding in Doctor(config).examine(checks or ()):
        verdict = typer.style(f"{finding.verdict:<5}", fg=_COLOURS[finding.verdict])
        lines = [*finding.text.splitlines(), *([f"fix: {finding.fix}"] if finding.fix else [])]
        typer.echo(f"{verdict}{name:<9}" + f"\n{'':14}".join(lines))
        failed |= finding.verdict == "FAIL"
    raise typer.Exit(int(failed))
