"""Who gets in. Every address here is on loopback."""

import shutil
import stat

import pytest
import zmq
from zmq.utils.monitor import recv_monitor_message

from cellcue.client.control import Control
from cellcue.core.keys import generate_keys, use_client_keys
from cellcue.demo.daemon_process import free_endpoints
from cellcue.errors import CellcueError
from cellcue.service.config import ServeConfig
from cellcue.service.sockets import Sockets
from tests.service.support import PATIENCE_S
from tests.support import run

PEER_KINDS = {"frames": zmq.PUSH, "results": zmq.SUB, "control": zmq.REQ}


def config(**more):
    return ServeConfig(**dict(zip(PEER_KINDS, free_endpoints(3), strict=True)), **more)


def gets_in(settings, name, source="127.0.0.1", keys=None):
    with zmq.Context() as context, context.socket(PEER_KINDS[name]) as peer:
        peer.linger = 0
        if keys:
            use_client_keys(peer, keys)
        with peer.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
        ) as told:
            peer.connect(getattr(settings, name).replace("//", f"//{source}:0;"))
            assert told.poll(PATIENCE_S * 1000)
            event = recv_monitor_message(told)["event"]
            peer.disable_monitor()
    return event == zmq.EVENT_HANDSHAKE_SUCCEEDED


@pytest.mark.parametrize("name", PEER_KINDS)
def test_only_listed_peers_and_this_machine_get_in(name):
    settings = config(allow="127.0.5.0/24")
    with Sockets(settings) as sockets:
        getattr(sockets, f"bind_{name}")()
        verdicts = [gets_in(settings, name, ip) for ip in ("127.0.5.9", "127.0.0.1", "127.0.6.9")]
    assert verdicts == [True, True, False]


@pytest.mark.parametrize("name", PEER_KINDS)
def test_only_known_keys_get_in(tmp_path, name):
    ours, microscope, stranger = (tmp_path / folder for folder in ("ours", "pc", "stranger"))
    for folder, client in ((ours, "client"), (ours, "second"), (stranger, "client")):
        generate_keys(folder, client)
    microscope.mkdir()
    shutil.copy(ours / "second.key_secret", microscope)
    for folder in (microscope, stranger):
        shutil.copy(ours / "server.key", folder)
    settings = config(keys=ours)
    with Sockets(settings) as sockets:
        getattr(sockets, f"bind_{name}")()
        verdicts = [gets_in(settings, name, keys=k) for k in (ours, microscope, stranger, None)]
    assert verdicts == [True, True, False, False]


def test_keygen_keeps_existing_keys_and_hides_secrets(tmp_path):
    assert run("cellcue", "keygen", tmp_path).returncode == 0
    before = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    assert len(before) == 4
    assert generate_keys(tmp_path) == []
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == before
    assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.glob("*_secret")} == {0o600}
    with pytest.raises(CellcueError, match="cannot name a client"):
        generate_keys(tmp_path, "../elsewhere")


def test_missing_or_damaged_keys_are_named(tmp_path):
    with pytest.raises(CellcueError, match=r"server\.key_secret does not exist"):
        Sockets(config(keys=tmp_path))
    generate_keys(tmp_path)
    (tmp_path / "server.key").write_text('curve\n    public-key = "short"\n')
    with pytest.raises(CellcueError, match=r"server\.key is damaged"):
        Control(config().control, tmp_path).status()


def test_a_port_in_use_is_named():
    settings = config()
    with Sockets(settings) as first, Sockets(settings) as second:
        first.bind_frames()
        with pytest.raises(CellcueError, match="give another --frames"):
            second.bind_frames()
