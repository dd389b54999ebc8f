import subprocess
import sys

import numpy as np
import pytest
import zmq

from cellcue.client import Client, Frame
from cellcue.client.control import find_daemon
from cellcue.client.sender import NoAnswer
from cellcue.core.endpoints import is_private, parse_endpoint
from cellcue.core.wire import decode_frame
from cellcue.demo.daemon_process import free_endpoints
from cellcue.errors import CellcueError
from tests.service.support import PATIENCE_S, eventually, movie
from tests.support import run


def test_no_frame_waits_for_a_daemon_that_is_down():
    frames, results = free_endpoints(2)
    sent = movie("A1")
    with Client(frames, results) as client:
        for seq in (0, 2):
            eventually(lambda: not client.connected)
            assert not client.send(sent[seq], timeout_s=0)
            with (
                zmq.Context() as context,
                context.socket(zmq.PULL) as pull,
                context.socket(zmq.PUB) as pub,
            ):
                pull.bind(frames)
                pub.bind(results)
                assert client.send(sent[seq + 1], PATIENCE_S)
                assert decode_frame(pull.recv_multipart()).seq == seq + 1


def test_pixels_that_are_reused_after_no_answer_never_reach_a_stalled_daemon():
    frames, results = free_endpoints(2)
    pixels = np.empty((2048, 4096), np.uint8)
    with (
        zmq.Context() as context,
        context.socket(zmq.PULL) as pull,
        context.socket(zmq.PUB) as pub,
        Client(frames, results) as client,
    ):
        pull.rcvhwm = 1
        pull.bind(frames)
        pub.bind(results)
        for seq in range(5):
            client.wait_until_ready(PATIENCE_S)
            pixels[:] = seq
            with pytest.raises(NoAnswer):
                client.process(Frame("A1", seq, 0.0, pixels), timeout_s=0.05 * seq)
        pixels[:] = 9
        assert client.send(Frame("A1", 9, 0.0, pixels), PATIENCE_S)
        frame = None
        while frame is None or frame.seq != 9:
            frame = decode_frame(pull.recv_multipart())
            assert (frame.pixels == frame.seq).all()


def test_silence_names_the_address():
    frames, results = free_endpoints(2)
    with Client(frames, results) as client, pytest.raises(NoAnswer, match=frames):
        client.wait_until_ready(0.05)


def test_status_without_a_daemon_fails_with_one_message():
    (control,) = free_endpoints(1)
    done = run("cellcue", "status", "--control", control)
    assert done.returncode == 1
    assert f"No daemon answers at {control}" in done.stderr


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        ("from cellcue.client import Client", {"numba", "onnxruntime", "cv2"}),
        (
            "import cellcue.cli.main, cellcue.client.control, cellcue.service.status_text",
            {"numpy", "pydantic"},
        ),
    ],
)
def test_light_paths_stay_light(code, heavy):
    script = f"{code}; import sys; print(*sys.modules)"
    assert not heavy & set(
        subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )


@pytest.mark.parametrize("text", ["5701", " localhost:5701", "TCP://127.0.0.1:5701/"])
def test_addresses_as_people_type_them(text):
    assert parse_endpoint(text) == "tcp://127.0.0.1:5701"


@pytest.mark.parametrize("text", ["", "tcp://127.0.0.1", "http://host:80", "70000", "ipc://"])
def test_what_is_no_address_is_refused(text):
    with pytest.raises(CellcueError, match="not an address"):
        parse_endpoint(text)


def test_only_loopback_is_private():
    assert all(map(is_private, ["tcp://127.0.0.9:1", "tcp://[::1]:1", "ipc://frames"]))
    public = ["*", "0.0.0.0", "[::]", "eth0", "192.0.2.1", "127.0.0.1.example"]
    assert not any(is_private(f"tcp://{host}:1") for host in public)


def test_a_mistake_in_the_file_cannot_stop_a_disarm(tmp_path):
    config = tmp_path / "cellcue.toml"
    config.write_text("Control = 6000\nnonsense = true")
    assert find_daemon(config, None, None).endpoint == "tcp://127.0.0.1:6000"
    config.write_text("[[broken")
    assert find_daemon(config, "6001", None).endpoint == "tcp://127.0.0.1:6001"
