"""`label`, `export` and `study`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cellcue.cli.read_options import with_read_options
from cellcue.core.wording import counted
from cellcue.errors import CellcueError, import_extra
from cellcue.io.readers.options import ReadOptions

app = typer.Typer()


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


@app.command()
@with_read_options
def label(
    read_options: ReadOptions,
    sources: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="RECORDING...",
            help="Recordings, vignette folders or journals; or a project, to go on with it.",
        ),
    ] = None,
    project: Annotated[
        Path | None, _option("FILE", "Where the labels are kept.  [default: cells.labels]")
    ] = None,
    classes: Annotated[
        list[str] | None, _option("NAME", "A class to start with. May be repeated.", "--class")
    ] = None,
    event: Annotated[
        str | None, _option("NAME", "Mark this event in movies, for `teach`, instead of cells.")
    ] = None,
    forget: Annotated[
        list[Path] | None, _option("PATH", "Stop opening these images. Their labels stay.")
    ] = None,
    diameter: Annotated[
        float | None, _option("PX", "Of a typical nucleus. By default the project's, or estimated.")
    ] = None,
    vignettes: Annotated[
        bool | None,
        typer.Option("--vignettes/--frames", help="What a folder's images are, if misjudged."),
    ] = None,
    with_labels: Annotated[
        bool, typer.Option("--with-labels", help="Take over the labels that vignettes have.")
    ] = False,
    pool: Annotated[int, _option("CELLS", "Read random frames up to this many cells.")] = 100_000,
    strategy: Annotated[str, _option("NAME", "One of those of `study`.")] = "default",
    per_cycle: Annotated[int, _option("N", "Answers between two retrainings.")] = 3,
    host: Annotated[str, _option("ADDRESS", "Any other address needs a token.")] = "127.0.0.1",
    port: Annotated[int, _option("N", "0 takes a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Label cells or events on a local web page, which asks about the most useful first."""
    command = import_extra("cellcue_trainer.labelling.command", "trainer")
    from cellcue_trainer.labelling.sources import SourceSettings

    if event is not None:
        if classes or with_labels or vignettes is not None:
            raise CellcueError("--class, --with-labels and --vignettes are for cells, not --event.")
        settings = SourceSettings(diameter, read_options)
        page = {"forget": forget or [], "host": host, "port": port, "browser": browser}
        command.label_event(sources or [], project, settings, event, **page)
        return
    command.label(
        sources or [],
        project,
        SourceSettings(diameter, read_options, vignettes),
        classes=classes or [],
        forget=forget or [],
        with_labels=with_labels,
        max_cells=pool,
        strategy=strategy,
        per_cycle=per_cycle,
        host=host,
        port=port,
        browser=browser,
    )


@app.command()
def export(
    project: Annotated[Path, typer.Argument(metavar="PROJECT", help="A label project.")],
    out: Annotated[Path, _option("FILE.csv", "The table to write.")],
    vignettes: Annotated[
        bool, typer.Option("--vignettes", help="Save each cell's image, and list those instead.")
    ] = False,
) -> None:
    """Write a project's labels as a CSV file, which `train` also takes."""
    from cellcue_trainer.labelling.export import export_labels

    print(f"Wrote {counted(export_labels(project, out, vignettes), 'label')} to {out}.")


@app.command()
def study(
    source: Annotated[
        Path, typer.Argument(metavar="LABELS", help="Labelled cells, as for `train`.")
    ],
    out: Annotated[Path, _option("DIR", "Where the tables and plots go.")],
    paper: Annotated[
        bool, typer.Option("--paper", help="The paper's 7 strategies, 6 learners and 310 labels.")
    ] = False,
    strategy: Annotated[
        list[str] | None,
        _option(
            "NAME",
            "default, passive, least-confident, margin, entropy or vote-entropy-3, -5 or -7. "
            "May be repeated.  [default: default and passive]",
        ),
    ] = None,
    learner: Annotated[
        list[str] | None,
        _option("NAME", "default, naive-bayes, knn, svm, logitboost, mlp or forest. Repeatable."),
    ] = None,
    per_cycle: Annotated[
        list[int] | None, _option("N", "Queries a cycle. Repeat it for a sweep.  [default: 3]")
    ] = None,
    labels: Annotated[int | None, _option("N", "Labels in all.  [default: 300]")] = None,
    first_labels: Annotated[int | None, _option("N", "Drawn at random.  [default: 10]")] = None,
    score_every: Annotated[int | None, _option("N", "Labels a point.  [default: 10]")] = None,
    repeats: Annotated[int | None, _option("N", "Each on a new split.  [default: 5]")] = None,
    label_seconds: Annotated[
        float | None, _option("S", "What one label costs the expert.  [default: 5]")
    ] = None,
    accuracy: Annotated[
        list[float] | None,
        _option("SHARE", "A level to cost. May be repeated.  [default: 0.6, 0.7 and 0.8]"),
    ] = None,
    seed: Annotated[int, _option("N", "Of the splits and the draws.")] = 0,
    jobs: Annotated[int, _option("N", "Processes to use.")] = 1,
) -> None:
    """Replay labelling on a labelled set, to compare strategies and learners."""
    import dataclasses

    command = import_extra("cellcue_trainer.research.study.command", "trainer")
    from cellcue_trainer.research.study.protocol import Protocol

    options: dict[str, Any] = {
        "strategies": strategy,
        "learners": learner,
        "per_cycle": per_cycle,
        "max_labels": labels,
        "first_labels": first_labels,
        "score_every": score_every,
        "repeats": repeats,
        "label_s": label_seconds,
        "accuracies": accuracy,
    }
    given = {name: value for name, value in options.items() if value is not None}
    protocol = Protocol.of_the_paper() if paper else Protocol()
    command.study(source, out, dataclasses.replace(protocol, seed=seed, **given), jobs)
