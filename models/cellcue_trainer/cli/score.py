import math
from pathlib import Path
from typing import Annotated

import typer

from cellcue.errors import CellcueError

app = typer.Typer()

_MAX_FRAMES = 100_000


@app.command()
def score(
    replay: Annotated[Path, typer.Argument(help="The --out folder of cellcue replay.")],
    truth: Annotated[
        Path,
        typer.Argument(
            help="A Cell Tracking Challenge _GT folder, or a CSV file of events with the columns "
            "x_px, y_px and one of seq, frame or time_s."
        ),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the report. By default REPLAY/score.")
    ] = None,
    rule: Annotated[
        str | None, typer.Option(metavar="NAME", help="The rule to score, if there are several.")
    ] = None,
    position: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Score only this one. May be repeated.")
    ] = None,
    first_frame: Annotated[
        int | None, typer.Option(min=0, max=1, help="What a frame column calls the first frame.")
    ] = None,
    frames_early: Annotated[
        int, typer.Option(min=0, max=_MAX_FRAMES, metavar="N", help="How early a hit may be.")
    ] = 1,
    frames_late: Annotated[
        int, typer.Option(min=0, max=_MAX_FRAMES, metavar="N", help="How late a hit may be.")
    ] = 1,
    distance: Annotated[
        float, typer.Option(min=0, metavar="PX", help="How far from its event a hit may be.")
    ] = 30.0,
    edge: Annotated[
        float, typer.Option(min=0, metavar="PX", help="Leave out errors this near the edge.")
    ] = 25.0,
) -> None:
    """Score a replay's triggers against true events, with a picture of each mistake."""
    from cellcue.scoring.events import Tolerance
    from cellcue_trainer.assess.score.figures import score_replay
    from cellcue_trainer.assess.score.replayed import read_replay
    from cellcue_trainer.assess.score.report import write_report
    from cellcue_trainer.assess.score.truth import read_truth

    if not math.isfinite(distance + edge):
        raise CellcueError("--distance and --edge must be finite numbers of pixels.")
    tolerance = Tolerance(frames_early, frames_late, distance, edge)
    replayed = read_replay(replay, rule, position or ())
    true = read_truth(truth, replayed, first_frame)
    scored = score_replay(replayed, true.events, tolerance)
    typer.echo("\n".join(write_report(out or replay / "score", replayed, true, tolerance, scored)))
