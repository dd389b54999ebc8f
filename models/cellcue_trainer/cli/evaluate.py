import dataclasses
import math
from pathlib import Path
from typing import Annotated, Any

import typer

from cellcue.errors import CellcueError
from cellcue_trainer.fitting.ranking.settings import QUICK, Method, Protocol

app = typer.Typer()


def _option(text: str, field: str, least: float, most: float, metavar: str = "N") -> Any:
    defaults = f"{getattr(Protocol, field):g}, or {getattr(QUICK, field):g} with --quick"
    return typer.Option(min=least, max=most, metavar=metavar, help=f"{text} [default: {defaults}]")


@app.command()
def evaluate(
    labels: Annotated[list[Path], typer.Argument(help="Labelled cells, as for train.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the report and its tables.")],
    method: Annotated[
        list[Method] | None, typer.Option(help="Run only this one. May be repeated.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="A rough answer in about a minute.")
    ] = False,
    bootstraps: Annotated[int | None, _option("Balanced samples.", "bootstraps", 1, 100)] = None,
    folds: Annotated[int | None, _option("Folds in each.", "folds", 3, 20)] = None,
    per_class: Annotated[
        int | None, _option("The most cells of a class in a sample.", "per_class", 8, 10_000)
    ] = None,
    trees: Annotated[int | None, _option("Trees in a forest.", "trees", 10, 3000)] = None,
    drop: Annotated[
        float | None,
        _option("The groups that one step drops; 0 is one group.", "drop_share", 0, 0.5, "SHARE"),
    ] = None,
    costs: Annotated[
        Path | None, typer.Option(metavar="FILE", help="From cellcue profile on the target device.")
    ] = None,
    slow_us: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="US", help="Censor slower groups. [default: the paper's, scaled]"
        ),
    ] = None,
    channel_count: Annotated[
        int, typer.Option(min=1, metavar="N", help="Use the first N channels.")
    ] = 1,
    seed: Annotated[int, typer.Option(min=0, metavar="N")] = 0,
) -> None:
    """Run the feature-selection paper's methods on your labels, nested and as published."""
    from cellcue.features.costs import load_costs
    from cellcue_trainer.fitting.prices import REFERENCE_COSTS
    from cellcue_trainer.label_sources import load_cells
    from cellcue_trainer.progress import stage_progress
    from cellcue_trainer.research.paper import evaluation
    from cellcue_trainer.research.paper.report import results_folder, write_report

    if not math.isfinite((drop or 0) + (slow_us or 0)):
        raise CellcueError("--drop and --slow-us must be finite numbers.")
    given: dict[str, Any] = {
        "methods": tuple(known for known in Method if known in (method or Method)),
        "bootstraps": bootstraps,
        "folds": folds,
        "per_class": per_class,
        "trees": trees,
        "drop_share": drop,
        "slow_us": slow_us,
        "seed": seed,
    }
    changes = {name: value for name, value in given.items() if value is not None}
    protocol = dataclasses.replace(QUICK if quick else Protocol(), **changes)
    device_costs = load_costs(costs or REFERENCE_COSTS)
    cells = load_cells(labels, channel_count=channel_count)
    results = results_folder(out, labels)

    with stage_progress() as progress:
        result = evaluation.evaluate(cells, protocol, device_costs, progress)
    typer.echo("\n".join(write_report(results, result)))
