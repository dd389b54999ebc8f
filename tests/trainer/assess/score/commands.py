"""The two commands, run in the test's own process."""

from typer.testing import CliRunner

from cellcue.cli.replay import app as replay_app
from cellcue_trainer.cli.score import app as score_app


def _output(app, arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def replay_here(*arguments):
    return _output(replay_app, [*arguments, "--workers", 1])


def score_here(*arguments):
    return _output(score_app, arguments)
