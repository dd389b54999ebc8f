"""`cellcue features` and `cellcue profile`."""

from pathlib import Path
from typing import Annotated

import typer

from cellcue.core.wording import counted

app = typer.Typer()


def _list_groups(wanted: bool) -> None:
    if wanted:
        from cellcue.features import TABLE

        width = max(map(len, TABLE))
        for group in TABLE.values():
            typer.echo(f"{group.name:<{width}} {group.size:>3}  {group.description}")
        raise typer.Exit


@app.command()
def features(
    vignettes: Annotated[
        Path, typer.Argument(help="A folder of images, or a CSV file with a path column.")
    ],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The CSV file to write.")],
    groups: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A group, or a set on every channel: all (the default), paper, wndcharm, "
            "invariant or profiling. Repeat it for several.",
        ),
    ] = None,
    masks: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            file_okay=False,
            help="A folder of nucleus masks, named as the vignettes are. "
            "Without it, the central object is segmented.",
        ),
    ] = None,
    _list: Annotated[
        bool,
        typer.Option("--list", is_eager=True, callback=_list_groups, help="List the groups."),
    ] = False,
) -> None:
    """Write a table of named features, one row a vignette."""
    from rich.console import Console
    from rich.progress import Progress

    from cellcue.features.csv_export import write_feature_table
    from cellcue.io.outputs import check_output_file
    from cellcue.vision.vignette_files import files_read, list_vignettes

    files = list_vignettes(vignettes)
    check_output_file(out, rb"path,label,group,[^,\n]+ \[", files_read(vignettes, files))
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Vignettes", total=len(files))
        count = write_feature_table(
            files, groups or ["all"], out, masks, lambda done: progress.advance(task, done)
        )
    typer.echo(f"Wrote {count} features of {counted(len(files), 'vignette')} to {out}.")


@app.command()
def profile(
    out: Annotated[
        Path | None, typer.Option(dir_okay=False, help="The JSON file to write, for the trainer.")
    ] = None,
    side: Annotated[int, typer.Option(metavar="PX", help="The side of a vignette.")] = 64,
) -> None:
    """Measure what each feature group and precursor costs on this machine."""
    from cellcue.bundle import load_bundle
    from cellcue.features.catalogue import GROUP_SETS
    from cellcue.features.costs import measure_costs, save_costs
    from cellcue.io.outputs import check_output_file

    if out is not None:
        check_output_file(out, rb'\s*\{.*"group_us"')
    typer.echo("Timing every group. The first run also compiles them.", err=True)
    shipped = load_bundle(None)
    learned = shipped.learned_groups if side == shipped.crop_px else ()
    costs = measure_costs(side_px=side, learned=learned)
    if out is not None:
        save_costs(costs, out)
    totals = {name: costs.total_us(members) for name, members in GROUP_SETS.items()}
    sections = {
        "Precursors": costs.precursor_us,
        "Groups, without their precursors": costs.group_us,
        "Sets, with their precursors": totals,
    }
    typer.echo(f"Microseconds of one core for a vignette of {side} x {side} px")
    for title, costs_us in sections.items():
        typer.echo(f"\n{title}")
        for name, cost_us in costs_us.items():
            typer.echo(f"{cost_us:9.1f}  {name}")
