"""`cellcue-trainer train`."""

import enum
import math
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from cellcue.cli.read_options import with_read_options
from cellcue.core.limits import MAX_CHANNELS, MAX_DIAMETER_PX, MIN_DIAMETER_PX
from cellcue.core.wording import counted
from cellcue.errors import CellcueError, suggest
from cellcue.io.readers.options import ReadOptions
from cellcue_trainer.settings import (
    BUDGET_MS,
    CELLS_A_FRAME,
    COMMON_SHARE,
    NO_ROLE,
    Model,
    TrainingSettings,
    Variation,
)

app = typer.Typer()

_GROUP_NAMES = "A group, a set (invariant, paper, wndcharm, profiling, all) or Learned; repeatable."
_MAX_HIDDEN_UNITS, _MAX_HIDDEN_LAYERS = 4096, 8


class Preset(enum.StrEnum):
    default = "default"
    paper = "paper"


def _is_a_number(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        raise typer.BadParameter(f"{value} is not a finite number.")
    return value


def _option(metavar: str, text: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, callback=_is_a_number, **more)


@app.command()
@with_read_options
def train(
    labels: Annotated[
        list[Path],
        typer.Argument(
            help="Folders with one sub-folder a class, CSV files (path,label,group), points "
            "(CSV, napari, Fiji or CellCognition XML) or label projects."
        ),
    ],
    out: Annotated[Path, _option("B", "The bundle to write, NAME.cue.", dir_okay=False)],
    read_options: ReadOptions,
    preset: Annotated[
        Preset, typer.Option(help="paper: WND-CHARM groups chosen for a random forest.")
    ] = Preset.default,
    diameter: Annotated[
        float | None,
        _option(
            "PX",
            "A typical nucleus in the labelled images; estimated if not given.",
            min=MIN_DIAMETER_PX,
            max=MAX_DIAMETER_PX,
        ),
    ] = None,
    seed: Annotated[
        int, _option("N", "The same seed gives the same bundle.", min=0, max=2**31)
    ] = 0,
    budget_ms: Annotated[
        float, _option("MS", "Time of one core for a frame's features and classifier.", min=0)
    ] = BUDGET_MS,
    cells: Annotated[int, _option("N", "Cells in a frame.", min=1)] = CELLS_A_FRAME,
    costs: Annotated[
        Path | None, _option("FILE", "The target device's costs, from `cellcue profile --out`.")
    ] = None,
    candidates: Annotated[
        list[str] | None,
        _option("NAME", f"Choose among these, not invariant and Learned. {_GROUP_NAMES}"),
    ] = None,
    groups: Annotated[
        list[str] | None, _option("NAME", f"Use just these, whatever they cost. {_GROUP_NAMES}")
    ] = None,
    model: Annotated[Model, typer.Option(help="auto leaves the choice to validation.")] = "auto",
    hidden: Annotated[str, _option("N,N...", "The MLP's hidden layers; 0 for none.")] = "64",
    networks: Annotated[int, _option("N", "Most networks in the learned group.", min=1)] = 3,
    steps: Annotated[
        int | None,
        _option("N", "Training steps a network; by default more for more labels.", min=1),
    ] = None,
    start_from: Annotated[
        str | None, _option("B", "Start from a bundle's network (hela-h2b), not from scratch.")
    ] = None,
    augment: Annotated[
        float, _option("FACTOR", "How much noise, blur, zoom and shift to expect.", min=0, max=3)
    ] = 1.0,
    common_class: Annotated[
        str | None, _option("NAME", "The class of most live cells; by default interphase.")
    ] = None,
    common_share: Annotated[
        float, _option("SHARE", "Its share of a live field.", min=0.01, max=0.999)
    ] = COMMON_SHARE,
    role: Annotated[
        list[str] | None,
        _option(
            "CLASS=ROLE",
            "before_anaphase, mitotic, dying or none; repeatable. Usual names need none.",
        ),
    ] = None,
    cascade: Annotated[
        bool, typer.Option(help="Meet the budget by sparing plain cells the classifier.")
    ] = True,
    recording: Annotated[
        Path | None, _option("PATH", "The recording that points were placed on.")
    ] = None,
    channel_count: Annotated[
        int | None, _option("N", "Use only the first N channels.", min=1, max=MAX_CHANNELS)
    ] = None,
    crop: Annotated[int, _option("PX", "The side of a vignette.", min=32, max=256)] = 64,
    note: Annotated[
        list[str] | None, _option("TEXT", "A line for the model card; repeatable.")
    ] = None,
    cache: Annotated[bool, typer.Option(help="Keep features on disk for the next run.")] = True,
) -> None:
    """Train the most accurate bundle that fits a time budget, and report how good it is."""
    report_file = check_destination(out, [*labels, *map(Path, filter(None, [costs, start_from]))])
    if preset is Preset.paper and model not in ("auto", "forest"):
        raise CellcueError("--preset paper trains a forest: leave --model out.")
    from cellcue.bundle import load_bundle
    from cellcue.bundle.card import card_text
    from cellcue.features.costs import load_costs
    from cellcue_trainer import training
    from cellcue_trainer.assess.training_report import write_report
    from cellcue_trainer.data.feature_cache import default_cache_folder
    from cellcue_trainer.export import save_bundle
    from cellcue_trainer.label_sources import load_cells
    from cellcue_trainer.progress import stage_progress

    settings = TrainingSettings(
        name=out.stem,
        seed=seed,
        budget_us=1000 * budget_ms / cells,
        costs=load_costs(costs) if costs else None,
        candidates=tuple(candidates or ()),
        groups=tuple(groups or ()),
        model=model,
        hidden_layers=_hidden_layers(hidden),
        paper_preset=preset is Preset.paper,
        max_networks=networks,
        steps=steps,
        start_from=load_bundle(start_from) if start_from else None,
        variation=Variation().times(augment),
        common_class=common_class,
        common_share=common_share,
        cascade=cascade,
        roles=_roles(role or []),
        notes=tuple(" ".join(text.split()) for text in note or ()),
        cache_folder=default_cache_folder() if cache else None,
    )
    labelled = load_cells(
        labels,
        diameter_px=diameter,
        crop_px=crop,
        channel_count=channel_count,
        recording=recording,
        read_options=read_options,
    )
    classes = counted(len(labelled.classes), "class", "classes")
    typer.echo(f"Read {counted(len(labelled), 'cell')} of {classes}.", err=True)
    with stage_progress() as progress:
        result = training.train(labelled, settings, progress)
    save_bundle(result.bundle, out)
    write_report(result, report_file, settings.costs)
    typer.echo(f"{card_text(result.bundle)}\n")
    for warning in result.warnings:
        typer.echo(f"Warning: {warning}", err=True)
    typer.echo(f"Wrote {out} and {report_file}.")


def check_destination(out: Path, inputs: list[Path]) -> Path:
    """Fail now rather than after the training, and return the report's path."""
    from cellcue.io.outputs import BUNDLE_START, PAGE_START, check_output_file

    report_file = out.with_name(f"{out.stem}.report.html")
    check_output_file(out, BUNDLE_START, inputs)
    check_output_file(report_file, PAGE_START)
    return report_file


def _roles(pairs: list[str]) -> dict[str, str]:
    from cellcue.bundle.roles import Role

    known = (*get_args(Role), NO_ROLE)
    roles = {}
    for pair in pairs:
        name, _, role = (word.strip() for word in pair.rpartition("="))
        role = role.lower().replace("-", "_")
        if not name or role not in known:
            raise CellcueError(f"--role {pair!r} is not CLASS=ROLE. {suggest(role, known)}")
        roles[name] = role
    return roles


def _hidden_layers(text: str) -> tuple[int, ...]:
    words = text.replace(",", " ").split()
    sizes = [int(word) for word in words if word.isdecimal() and len(word) < 9]
    if (
        len(sizes) != len(words)
        or sizes[_MAX_HIDDEN_LAYERS:]
        or max([0, *sizes]) > _MAX_HIDDEN_UNITS
    ):
        raise CellcueError(
            f"--hidden is {text!r}, but must be up to {_MAX_HIDDEN_LAYERS} sizes of up to "
            f"{_MAX_HIDDEN_UNITS}, such as 64 or 128,32, or else 0."
        )
    return tuple(size for size in sizes if size)
