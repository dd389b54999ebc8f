"""The daemon, and the commands that talk to it."""

import json
import os
import signal
from pathlib import Path
from typing import Annotated, Any

import typer

from cellcue.cli.read_options import with_read_options
from cellcue.core.wording import counted
from cellcue.errors import CellcueError
from cellcue.io.readers.options import ReadOptions

app = typer.Typer()


def _option(metavar: str, text: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False, **more)


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text, show_default=False)


Config = Annotated[Path | None, _option("FILE", "The daemon's TOML file.", envvar="CELLCUE_CONFIG")]
Frames = Annotated[str | None, _option("EP", "Address for frames (tcp://127.0.0.1:5701).")]
Results = Annotated[str | None, _option("EP", "Address for results (tcp://127.0.0.1:5702).")]
Control = Annotated[str | None, _option("EP", "Address for commands (tcp://127.0.0.1:5703).")]
Keys = Annotated[Path | None, _option("DIR", "Encrypt with the keys from cellcue keygen.")]


@app.command()
def serve(
    config: Config = None,
    bundle: Annotated[str | None, _option("B", "A .cue file (the shipped hela-h2b).")] = None,
    frames: Frames = None,
    results: Results = None,
    control: Control = None,
    serial: Annotated[str | None, _option("PORT", "The controller's serial port.")] = None,
    dialect: Annotated[
        str | None, _option("NAME", "native (default), line, mm-arduino or triggerscope.")
    ] = None,
    baud: Annotated[int | None, _option("N", "The port's speed (the dialect's own).")] = None,
    template: Annotated[str | None, _option("TEXT", "What dialect line writes.")] = None,
    diameter: Annotated[float | None, _option("PX", "Of a nucleus (estimated).")] = None,
    state_dir: Annotated[
        Path | None, _option("DIR", "For the journal (~/.local/state/cellcue).")
    ] = None,
    dry_run: Annotated[bool, _flag("--dry-run", "Decide and journal, but open no port.")] = False,
    disarmed: Annotated[bool, _flag("--disarmed", "Fire nothing until cellcue arm.")] = False,
    record: Annotated[bool, _flag("--record", "Store the frames, for cellcue replay.")] = False,
    keys: Keys = None,
    allow: Annotated[
        list[str] | None, _option("ADDRESS", "An IP address or network that may connect.")
    ] = None,
    threads: Annotated[int | None, _option("N", "Threads for a frame (one a core).")] = None,
) -> None:
    """Run the daemon: frames in, results and triggers out."""
    options = {name: value for name, value in locals().items() if value is not False}
    options["allow"] = allow or None
    if os.name != "posix":
        raise CellcueError("The daemon needs Linux or macOS. Here, use cellcue replay or stream.")
    # Until the daemon is ready it has nothing to finish, and a compiler cannot be interrupted.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))
    from cellcue.service import daemon

    daemon.serve(options.pop("config"), options)


@app.command()
@with_read_options
def stream(
    recording: Annotated[Path, typer.Argument(metavar="RECORDING", help="A file or a folder.")],
    *,
    read_options: ReadOptions,
    rate: Annotated[
        float | None, _option("HZ", "Frames a second. Without it, each result is awaited.")
    ] = None,
    run: Annotated[str | None, _option("NAME", "The name of the run (a new one).")] = None,
    config: Config = None,
    frames: Frames = None,
    results: Results = None,
    keys: Keys = None,
    wait: Annotated[float, _option("SECONDS", "How long to wait for the daemon (30).")] = 30.0,
) -> None:
    """Play a recording into a running daemon."""
    from cellcue.client.sender import Client
    from cellcue.client.stream_report import report_stream
    from cellcue.client.streaming import stream
    from cellcue.replay import open_recording
    from cellcue.service.config import load_config

    if not (rate is None or rate > 0) or not wait >= 0:
        raise CellcueError("--rate must be above 0, and --wait must not be negative.")
    daemon = load_config(config, frames=frames, results=results, keys=keys)
    with (
        open_recording(recording, read_options) as movie,
        Client(daemon.frames, daemon.results, daemon.keys) as client,
    ):
        print(movie.describe(), flush=True)
        client.wait_until_ready(wait)
        statuses = report_stream(stream(client, movie.frames(), rate, run), movie.frame_count)
        for warning in movie.warnings():
            typer.echo(f"Warning: {warning}", err=True)
    if statuses["rejected"]:
        raise CellcueError(f"The daemon rejected {counted(statuses['rejected'], 'frame')}.")


@app.command()
def status(
    config: Config = None,
    control: Control = None,
    keys: Keys = None,
    as_json: Annotated[bool, _flag("--json", "Print one JSON object.")] = False,
) -> None:
    """Show what a running daemon is doing."""
    from cellcue.client.control import find_daemon
    from cellcue.service.status_text import describe_status

    reply = find_daemon(config, control, keys).status()
    print(json.dumps(reply, indent=2) if as_json else describe_status(reply))


@app.command()
def arm(config: Config = None, control: Control = None, keys: Keys = None) -> None:
    """Let a running daemon fire triggers."""
    from cellcue.client.control import find_daemon

    find_daemon(config, control, keys).arm()
    print("Armed.")


@app.command()
def disarm(config: Config = None, control: Control = None, keys: Keys = None) -> None:
    """Hold back every trigger; cells are still tracked."""
    from cellcue.client.control import find_daemon

    find_daemon(config, control, keys).disarm()
    print("Disarmed: triggers are journalled, but held back until cellcue arm.")


@app.command()
def reload(
    bundle: Annotated[str | None, _option("B", "Use this bundle until the daemon stops.")] = None,
    config: Config = None,
    control: Control = None,
    keys: Keys = None,
) -> None:
    """Have a daemon read its rules and bundle again."""
    from cellcue.client.control import find_daemon

    if bundle and (Path(bundle).is_file() or Path(bundle).suffix):
        bundle = str(Path(bundle).expanduser().absolute())
    reply = find_daemon(config, control, keys).reload(bundle)
    rules = ", ".join(reply["rules"]) or "none"
    print(f"Reloaded: bundle {reply['bundle']['name']}, rules {rules}.")


@app.command()
def watch(
    config: Config = None,
    control: Control = None,
    keys: Keys = None,
    host: Annotated[
        str, _option("ADDRESS", "Where to serve the page (127.0.0.1). Others need its token.")
    ] = "127.0.0.1",
    port: Annotated[int, _option("N", "The page's port (any free one).")] = 0,
) -> None:
    """Serve a live web page of a running daemon."""
    from cellcue.client.control import find_daemon
    from cellcue.service.watch.app import watch

    watch(find_daemon(config, control, keys), host, port)


@app.command()
def keygen(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="For the keys.")] = Path("keys"),
    client: Annotated[str, _option("NAME", "Name the client, to add a second one.")] = "client",
) -> None:
    """Make the keys that let another computer use the daemon."""
    from cellcue.core.keys import generate_keys

    written = generate_keys(folder, client)
    print(f"Wrote {', '.join(map(str, written))}." if written else f"Kept the keys in {folder}.")
    print(f"Start the daemon with --keys {folder}.")
    print(f"Copy server.key and {client}.key_secret into a folder on the microscope PC.")
