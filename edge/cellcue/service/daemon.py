"""`cellcue serve`: putting the daemon's parts together, and taking them apart in order."""

import contextlib
import functools
import gc
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from numba.core.event import TimingListener, install_listener

from cellcue.client.controller import new_link
from cellcue.client.pulses import PulseDesk
from cellcue.service.commands import Commands
from cellcue.service.config import ServeConfig, load_config
from cellcue.service.dispatcher import Dispatcher
from cellcue.service.frame_loop import FrameLoop, Setup, prepare
from cellcue.service.heap import reuse_large_blocks
from cellcue.service.journalling import Journalling
from cellcue.service.ledger import Ledger
from cellcue.service.logs import daemon_log, log
from cellcue.service.notify import notify
from cellcue.service.publisher import Publisher
from cellcue.service.receiver import Receiver
from cellcue.service.run_recorder import Recording
from cellcue.service.sockets import Sockets
from cellcue.service.supervisor import Alarm, supervise

# No background thread may keep the interpreter from the frame loop for longer than this.
_SWITCH_INTERVAL_S = 0.0005
_LAST_FRAME_S = 20.0
_BRIEF_COMPILATION_S = 1.0
_SECOND_START = "CELLCUE_SECOND_START"


class _Compiled(Exception):
    """The kernels have just been compiled, and are now in the cache."""


def serve(config_path: Path | None, options: Mapping[str, Any]) -> None:
    """Make this process the daemon, until SIGTERM or Ctrl-C. `options` override the file's keys."""
    reuse_large_blocks()
    try:
        _serve(config_path, options)
    except _Compiled:
        # The compiler keeps 200 MB for good. A fresh start sheds them, and keeps the process id.
        command = [sys.executable, *sys.orig_argv[1:]]
        os.execve(sys.executable, command, os.environ | {_SECOND_START: "1"})


def _serve(config_path: Path | None, options: Mapping[str, Any]) -> None:
    def read_config(bundle: str | None = None) -> ServeConfig:
        return load_config(config_path, **{**options, **({"bundle": bundle} if bundle else {})})

    config = read_config()
    with contextlib.ExitStack() as parts:
        log_thread = parts.enter_context(daemon_log())
        sockets = parts.enter_context(Sockets(config))
        ledger = parts.enter_context(Ledger(config.state_dir, config.dry_run))
        # Bound first, so that subscribers are back before the first frame can be.
        publisher = Publisher(sockets.bind_results())
        journalling = parts.enter_context(Journalling(config, ledger))
        recording = parts.enter_context(Recording(config)) if config.record else None
        link, desk = None, PulseDesk(journalling.note_outcome)
        if config.serial and not config.dry_run:
            link = parts.enter_context(new_link(config.serial, config, desk.note_outcome))
            desk.link = link
        setup = _warm_up(config)

        armed = not (config.disarmed or ledger.was_disarmed)
        dispatcher = Dispatcher(ledger, link, armed, desk)
        loop = FrameLoop(setup, dispatcher, publisher, journalling, recording)
        alarm = parts.enter_context(Alarm())
        commands = Commands(sockets.bind_control(), loop, link, ledger, read_config, alarm.ring)
        ask = functools.partial(dispatcher.ask_for_pulse, reply=publisher.reply)
        receiver = Receiver(sockets.bind_frames(), loop.offer, ask, publisher.reject)
        parts.enter_context(_running(loop, receiver))
        _announce(setup, ledger, recording)
        notify("READY=1")

        workers = (loop, receiver, sockets, journalling, recording)
        threads = [log_thread, *(worker.thread for worker in workers if worker)]
        supervise(alarm, commands, loop, link, threads)
        log.info("Stopping.")
        notify("STOPPING=1")
        # Only a daemon that did not stop in good order hands its disarming on.
        ledger.note_disarmed(False)


@contextlib.contextmanager
def _running(loop: FrameLoop, receiver: Receiver) -> Iterator[None]:
    loop.thread.start()
    receiver.thread.start()
    try:
        yield
    finally:
        loop.close()
        receiver.stop()
        loop.thread.join(_LAST_FRAME_S)


def _warm_up(config: ServeConfig) -> Setup:
    if _SECOND_START in os.environ:
        setup = prepare(config)
    else:
        log.info("Warming up. The first start compiles the kernels, which takes a while.")
        with install_listener("numba:compile", TimingListener()) as compiling:
            setup = prepare(config)
        if compiling.done and compiling.duration > _BRIEF_COMPILATION_S:
            raise _Compiled
    # The libraries' objects last for good: scanning them would stall a frame for 100 ms.
    gc.collect()
    gc.freeze()
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    return setup


def _announce(setup: Setup, ledger: Ledger, recording: Recording | None) -> None:
    bundle, config = setup
    rules = ", ".join(setup.rule_names) or "none"
    log.info("Bundle %s; rules %s; state in %s.", bundle.name, rules, config.state_dir)
    if recording:
        log.info("Recording frames in %s.", recording.folder)
    if config.dry_run:
        log.info("Dry run: triggers go into the results and the journal, and to no controller.")
    elif not config.serial:
        log.warning("No --serial port: triggers go into the results and the journal only.")
    if ledger.was_disarmed:
        log.warning("Disarmed, as the last daemon was when it crashed. Run cellcue arm.")
    elif config.disarmed:
        log.warning("Disarmed until you run cellcue arm.")
    log.info(
        "Ready: frames %s, results %s, control %s.", config.frames, config.results, config.control
    )
