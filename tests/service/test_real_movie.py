import csv

from cellcue.demo.daemon_process import DaemonProcess
from tests.service.support import Terminal
from tests.support import run


def test_streaming_a_movie_puts_the_triggers_of_its_replay_on_the_port(data, tmp_path):
    recording = (data / "movies/hela/02", "--interval", 1800)
    assert run("cellcue", "replay", *recording, "--out", tmp_path).returncode == 0
    with (tmp_path / "triggers.csv").open(encoding="utf-8-sig") as table:
        rows = list(csv.DictReader(table))
    assert len(rows) > 150

    with (
        Terminal() as terminal,
        DaemonProcess("--serial", terminal.port, "--dialect", "line") as daemon,
    ):
        addresses = ("--frames", daemon.frames, "--results", daemon.results)
        done = run("cellcue", "stream", *recording, *addresses)
        assert f"92 frames: 92 ok. {len(rows)} triggers." in done.stdout
        terminal.lines(at_least=len(rows))
        assert daemon.stop() == 0
        lines = terminal.lines()
    assert lines == ["{rule} {position} {seq} {x_px} {y_px}".format(**row) for row in rows]
