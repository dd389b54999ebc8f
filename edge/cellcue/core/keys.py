"""CURVE keys: one folder holds the daemon's pair and a pair for each client."""

import re
import tempfile
from pathlib import Path

import zmq

from cellcue.errors import CellcueError

SERVER = "server"
DEFAULT_CLIENT = "client"


def generate_keys(folder: Path, client: str = DEFAULT_CLIENT) -> list[Path]:
    """Make the pairs of the daemon and of `client` where missing, and return the new files."""
    from zmq.auth import create_certificates

    if not re.fullmatch(r"[\w-]{1,64}", client) or client.lower() == SERVER:
        raise CellcueError(
            f"{client!r} cannot name a client: use letters, digits, - and _, and not {SERVER!r}."
        )
    folder.mkdir(parents=True, exist_ok=True)
    written = []
    for name in (SERVER, client):
        if any((folder / f"{name}{suffix}").exists() for suffix in (".key", ".key_secret")):
            continue
        # Only its owner can enter a temporary folder, so the secret is never open to others.
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            public, secret = map(Path, create_certificates(scratch, name))
            secret.chmod(0o600)
            written += [file.rename(folder / file.name) for file in (secret, public)]
    return written


def use_client_keys(socket: zmq.Socket, folder: Path) -> None:
    """Encrypt a socket that is about to connect, with the client's secret key in `folder`."""
    secrets = [file for file in sorted(folder.glob("*.key_secret")) if file.stem != SERVER]
    usual = folder / f"{DEFAULT_CLIENT}.key_secret"
    secret = secrets[0] if secrets and usual not in secrets else usual
    socket.curve_publickey, socket.curve_secretkey = _read_pair(secret)
    socket.curve_serverkey = _read_pair(folder / f"{SERVER}.key")[0]


def read_server_keys(folder: Path) -> tuple[bytes, set[bytes]]:
    """The daemon's secret key and the public keys of its clients, all in Z85."""
    secret = _read_pair(folder / f"{SERVER}.key_secret")[1]
    clients = {_read_pair(file)[0] for file in folder.glob("*.key") if file.stem != SERVER}
    if not clients:
        raise CellcueError(f"{folder} holds no client's key: run cellcue keygen {folder}.")
    return secret, clients


def _read_pair(file: Path) -> tuple[bytes, bytes]:
    """The public and the secret key; the second is empty for a `.key` file."""
    from zmq.auth import load_certificate

    try:
        public, secret = load_certificate(file)
    except PermissionError as error:
        raise CellcueError(f"{file} may not be read: run this as the key's owner.") from error
    except OSError as error:
        raise CellcueError(
            f"{file} does not exist: make keys with cellcue keygen, or copy them from the daemon."
        ) from error
    except ValueError:
        public = secret = b""
    needed = [public, secret or b""] if file.suffix == ".key_secret" else [public]
    if not all(re.fullmatch(rb"[\w.:+=^!/*?&<>()\[\]{}@%$#-]{40}", key) for key in needed):
        raise CellcueError(f"{file} is damaged: copy it again, or delete it and run keygen.")
    return public, secret or b""
