"""The `cellcue` command. Its modules parse arguments, and import the work only when it runs."""

from cellcue.cli import bundles, controller, daemon, demo, doctor, experiment, features, replay
from cellcue.cli.runner import run_commands


def main() -> None:
    run_commands(
        "Classify nuclei in real time and trigger the microscope on rare events.",
        [demo, replay, experiment, daemon, doctor, controller, bundles, features],
    )
