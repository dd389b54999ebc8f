"""The `cellcue-trainer` command."""

from cellcue.cli.runner import run_commands
from cellcue_trainer.cli import anaphase, evaluate, hits, label, score, segmenter, teach, train


def main() -> None:
    run_commands(
        "Label cells, train model bundles and score them.",
        [label, train, teach, segmenter, evaluate, score, hits, anaphase],
    )
