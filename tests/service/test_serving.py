"""One daemon, used in every way that leaves it running."""

import collections
import json
import signal
import time
from dataclasses import replace

import msgpack
import numpy as np
import pytest
import tifffile
import zmq

from cellcue.bundle import archive, load_bundle
from cellcue.core.frame import Frame
from cellcue.core.results import CELL_COLUMNS
from cellcue.core.wire import encode_frame
from cellcue.demo.daemon_process import DaemonProcess
from cellcue.errors import CellcueError
from cellcue.journal import read_journal
from cellcue.service.sockets import MAX_UNREAD_RESULTS
from cellcue.service.status_text import describe_status
from cellcue.sim import Specimen
from tests.service.support import (
    PATIENCE_S,
    Terminal,
    bare_sockets,
    eventually,
    fired,
    header,
    held_back,
    movie,
    places,
    play,
)
from tests.support import run

RULE = '[[rules]]\nname = "{}"\nevent = "anaphase_onset"\ndeadline_s = {}\n'
USUAL_RULES = RULE.format("anaphase_onset", 600)


@pytest.fixture(scope="module")
def terminal():
    with Terminal() as opened:
        yield opened


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("serving") / "cellcue.toml"
    path.write_text(USUAL_RULES)
    return path


@pytest.fixture(scope="module")
def daemon(terminal, config):
    with DaemonProcess("--config", config, "--serial", terminal.port, "--dialect", "line") as up:
        yield up


@pytest.fixture
def client(daemon, config):
    with daemon.client() as connected:
        yield connected
    if config.read_text() != USUAL_RULES:
        config.write_text(USUAL_RULES)
        daemon.commands().reload()


@pytest.fixture(scope="module")
def expected(daemon):
    """Where and when the movie's triggers come when nothing disturbs it."""
    with daemon.client() as client:
        triggers = fired(play(client, movie("undisturbed")))
    assert len(triggers) >= 2
    return places(triggers)


def entries(daemon, position, count):
    def found():
        mine = [e for e in read_journal(daemon.state_dir) if e.fields["position"] == position]
        return len(mine) >= count and all(e.outcome != "unknown" for e in mine) and mine

    return eventually(found)


def test_bad_frames_and_a_negative_show_in_results_and_status(daemon, client):
    frames = movie("C3")[:3]
    frames[1] = replace(frames[1], pixels=np.zeros_like(frames[1].pixels))
    assert [result.get("flaw") for result in play(client, frames)] == [None, "blank", None]
    (result,) = play(client, [replace(frames[0], position="C4", pixels=~frames[0].pixels)])
    assert "cellcue-trainer teach" in result["warning"]
    text = describe_status(daemon.commands().status())
    assert "Frame 1 of 'C3': blank" in text
    assert "Position 'C4': the images do not look like fluorescent nuclei" in text
    play(client, [replace(frames[2], position="C4", run="mended")])
    assert not daemon.commands().status()["problems"]


def test_a_trigger_reaches_the_results_the_port_and_the_journal(daemon, client, terminal):
    results = play(client, movie("B2", run="monday"))
    assert results[0].keys() >= {"v", "position", "seq", "status", "triggers", "latency_ms"}
    assert tuple(results[0]["cells"]) == (*CELL_COLUMNS, "mean_H2B", "ring_H2B", "ratio_H2B")
    triggers = fired(results)
    lines = ["{rule} {position} {seq} {x_px} {y_px}".format(**trigger) for trigger in triggers]
    eventually(lambda: [line for line in terminal.lines() if " B2 " in line] == lines)

    sent = [e for e in entries(daemon, "B2", len(triggers)) if e.outcome == "sent"]
    assert len(sent) == len(triggers) > 0
    for entry, trigger in zip(sent, triggers, strict=True):
        assert entry.fields.items() >= (trigger | {"bundle": "hela-h2b", "run": "monday"}).items()
        assert entry.fields["label"]
        around_cell = entry.vignettes()[1, 0]
        assert around_cell[28:36, 28:36].mean() > 1.5 * np.median(around_cell)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([b"\xc1", bytes(32)], "msgpack"),
        ([header()], "2 parts"),
        ([header(), bytes(31)], "32 bytes"),
        ([header(dtype="float64"), bytes(128)], "dtype"),
        ([header(shape=[100_000, 100_000]), bytes(32)], "limit"),
        ([header(dtype="float32"), np.full(16, np.nan, "<f4").tobytes()], "NaN"),
    ],
)
def test_a_bad_message_is_rejected_and_the_next_frame_served(daemon, parts, cause):
    with bare_sockets(daemon) as (push, sub):
        push.send_multipart(parts)
        result = msgpack.unpackb(sub.recv())
        assert (result["status"], result["triggers"]) == ("rejected", [])
        assert cause in result["reason"]
        push.send_multipart([header(position=cause), bytes(32)])
        assert msgpack.unpackb(sub.recv())["status"] == "ok"


def test_a_burst_gets_one_result_a_frame_and_the_newest_of_each_position_wins(daemon):
    frames = [
        f for turn in zip(*(movie(f"burst{n}") for n in range(12)), strict=True) for f in turn
    ]
    with bare_sockets(daemon) as (push, sub):
        for frame in frames:
            push.send_multipart(encode_frame(frame))
        results = [msgpack.unpackb(sub.recv()) for _ in frames]
        assert not sub.poll(200)
    status = {(result["position"], result["seq"]): result["status"] for result in results}
    assert status.keys() == {(frame.position, frame.seq) for frame in frames}
    assert all(status[f"burst{n}", 9] == "ok" for n in range(12))
    assert all(result["reason"] for result in results if result["status"] != "ok")


def test_repeated_and_out_of_order_frames_fire_nothing_twice(client, expected):
    frames = movie("twice")
    muddled = [again for seq, f in enumerate(frames) for again in (f, f, frames[max(seq - 2, 0)])]
    results = play(client, muddled + frames)
    assert places(fired(results)) == expected
    assert collections.Counter(r["status"] for r in results) == {"ok": 10, "dropped": 30}


def test_a_new_run_starts_again_at_zero(daemon, expected):
    later = [replace(frame, time_s=frame.time_s + 86_400) for frame in movie("again")]
    for frames in (movie("again"), later, movie("again", run="next")):
        with daemon.client() as restarted_sender:
            assert places(fired(play(restarted_sender, frames))) == expected


def test_a_change_of_frame_size_fires_nothing_twice(client, expected):
    frames = movie("resized")
    first = expected[0][0]
    cropped = [replace(frame, pixels=frame.pixels[:150, :150]) for frame in frames[first + 1 :]]
    results = play(client, frames[: first + 1] + cropped)
    assert {result["status"] for result in results} == {"ok"}
    assert len(fired(results)) <= len(expected)


def test_noise_and_saturation_fire_nothing(client):
    noise = np.random.default_rng(0).integers(0, 2**16, (6, 160, 160), np.uint16)
    planes = [*noise, np.full((160, 160), 65535, np.uint16), *noise[:2]]
    results = play(client, [Frame("noise", n, 60.0 * n, plane) for n, plane in enumerate(planes)])
    assert not fired(results)


def test_a_positions_name_stays_text(daemon, client, terminal, expected):
    name = "../../up\nFIRE 13;=cmd|<b>%s"
    before = len(terminal.lines())
    assert places(fired(play(client, movie(name)))) == expected
    assert entries(daemon, name, len(expected))
    new_lines = terminal.lines(before + len(expected))[before:]
    assert all(len(line.split()) == 5 and line.startswith("anaphase_onset ") for line in new_lines)
    assert not any(line.startswith("FIRE") for line in daemon.log.splitlines())
    assert {path.name for path in daemon.state_dir.iterdir()} == {"journal", "ledger"}


def test_a_disarmed_daemon_journals_what_it_holds_back(daemon, client, terminal, expected):
    assert "Disarmed" in run("cellcue", "disarm", "--control", daemon.control).stdout
    try:
        results = play(client, movie("safe"))
        assert "DISARMED" in run("cellcue", "status", "--control", daemon.control).stdout
    finally:
        assert run("cellcue", "arm", "--control", daemon.control).returncode == 0
    assert not fired(results)
    assert places(held_back(results, "disarmed")) == expected
    held = [e.fields for e in entries(daemon, "safe", len(expected)) if e.detail == "disarmed"]
    assert places(held) == expected
    assert not [line for line in terminal.lines() if " safe " in line]
    assert places(fired(play(client, movie("armed again")))) == expected


def test_status_counts_frames(daemon, client):
    before = daemon.commands().status()["frames"]
    play(client, movie("counted")[:3] * 2)
    status = json.loads(run("cellcue", "status", "--json", "--control", daemon.control).stdout)
    assert status["frames"] == before | {"ok": before["ok"] + 3, "dropped": before["dropped"] + 3}
    assert status["link"]["connected"]
    assert status["latency_ms"]["median"] > 0


def test_reload_swaps_the_rules_and_keeps_the_tracks(daemon, client, config, expected):
    frames, first = movie("reloaded"), expected[0][0]
    play(client, frames[:first])
    config.write_text(RULE.format("renamed", 600))
    assert "renamed" in run("cellcue", "reload", "--control", daemon.control).stdout
    triggers = fired(play(client, frames[first:]))
    assert places(triggers) == expected
    assert {trigger["rule"] for trigger in triggers} == {"renamed"}


def test_sighup_reloads(daemon, client, config):
    config.write_text(RULE.format("by_signal", 600))
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: daemon.commands().status()["rules"] == ["by_signal"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[rules]\n", "not valid TOML"),
        ('[[rules]]\nname = "x"\nenter = "metafase"\n', "Did you mean 'metaphase'"),
        ('bundle = "cellcue.toml"\n', "not a bundle"),
        ("record = true\n", "record needs a restart"),
    ],
)
def test_a_bad_reload_keeps_the_old(daemon, client, config, expected, text, cause):
    config.write_text(text)
    with pytest.raises(CellcueError, match=cause):
        daemon.commands().reload()
    assert places(fired(play(client, movie(cause)))) == expected


def test_a_trigger_past_its_deadline_is_held_back(daemon, client, config, expected):
    config.write_text(RULE.format("hasty", 1e-6) + RULE.format("patient", 600))
    daemon.commands().reload()
    results = play(client, movie("late"))
    assert places(held_back(results, "stale")) == expected
    assert {trigger["rule"] for trigger in fired(results)} == {"patient"}


def test_a_frame_that_waited_out_a_frozen_daemon_is_stale(daemon, client, config, expected):
    config.write_text(RULE.format("anaphase_onset", 1))
    daemon.commands().reload()
    frames, first = movie("frozen"), expected[0][0]
    play(client, frames[:first])
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        assert client.send(frames[first])
        time.sleep(1.5)
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    result = client.receive(PATIENCE_S)
    assert held_back([result], "stale")
    assert not result["triggers"]


def test_a_subscriber_that_never_reads_holds_up_nobody(daemon, client, expected):
    # Each rejection repeats this name, so that the results soon fill every buffer on the way.
    message = [header(position="x" * 8000), bytes(32)]
    with bare_sockets(daemon) as (push, sub), sub.context.socket(zmq.SUB) as sleeper:
        sleeper.rcvhwm, sleeper.linger = 1, 0
        sleeper.subscribe(b"")
        sleeper.connect(daemon.results)
        for _ in range(3 * MAX_UNREAD_RESULTS):
            push.send_multipart(message)
            sub.recv()
        assert sleeper.poll(0)
        assert places(fired(play(client, movie("unhindered")))) == expected


@pytest.mark.parametrize(
    "request_", [b"\xc1", [1], {"v": 1}, {"v": 1, "command": "view", "number": "x"}]
)
def test_a_bad_command_gets_an_error(daemon, request_):
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.linger, socket.rcvtimeo = 0, PATIENCE_S * 1000
        socket.connect(daemon.control)
        socket.send(request_ if isinstance(request_, bytes) else msgpack.packb(request_))
        assert msgpack.unpackb(socket.recv())["error"]
    assert daemon.commands().status()["armed"]


def test_stream_at_a_rate_accounts_for_every_frame(daemon, tmp_path):
    stack = np.stack([frame.pixels for frame in movie("paced")])
    tifffile.imwrite(
        tmp_path / "paced.tif", stack, imagej=True, metadata={"axes": "TYX", "finterval": 300}
    )
    addresses = ("--frames", daemon.frames, "--results", daemon.results)
    done = run("cellcue", "stream", tmp_path / "paced.tif", "--rate", 20, *addresses)
    assert done.returncode == 0, done.stderr
    assert "10 frames: " in done.stdout


def test_a_second_daemon_on_the_same_state_is_refused(daemon):
    with pytest.raises(CellcueError, match="Another daemon is using"):
        DaemonProcess(state_dir=daemon.state_dir).__enter__()


def test_a_bundle_from_a_newer_version_is_refused(daemon, tmp_path):
    members = dict(load_bundle().members)
    manifest = json.dumps(json.loads(members[archive.MANIFEST]) | {"format": 99}).encode()
    (tmp_path / "new.cue").write_bytes(archive.pack(members | {archive.MANIFEST: manifest}))
    done = run(
        "cellcue", "reload", "--bundle", "new.cue", "--control", daemon.control, cwd=tmp_path
    )
    assert done.returncode == 1
    assert "format 99" in done.stderr and "keeps its bundle" in done.stderr


def test_a_huge_crowded_frame_is_served(client):
    tile = Specimen(0, (256, 256), 45).frame(0).pixels
    result = client.process(Frame("huge", 0, 0.0, np.tile(tile, (16, 16))), PATIENCE_S)
    assert len(result["cells"]["track"]) > 10_000


def test_thousands_of_positions_are_served(client):
    blank = np.zeros((16, 16), np.uint8)
    results = play(client, [Frame(f"well {n}", 0, 0.0, blank) for n in range(4000)])
    assert {result["status"] for result in results} == {"ok"}
