"""50,000 simulated frames over 24 positions, with every fault that a long run can meet."""

import collections
import itertools
import json
import os
import resource
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import zmq

from benchmarks.bench_daemon import memory_mb
from benchmarks.figures import Figure
from cellcue.bundle import archive, load_bundle
from cellcue.core.frame import Frame
from cellcue.demo.daemon_process import DaemonProcess
from cellcue.errors import CellcueError
from cellcue.journal import read_journal
from cellcue.sim import Specimen
from cellcue_bridge.virtual import VirtualController

FRAMES = 50_000
POSITIONS = 24
SURVEYS = -(-FRAMES // POSITIONS)
SURVEYS_A_RUN = 150
# Early, so that one process lives long enough to show a leak; the last also loses its kernels.
KILLED_AT = (10, 20, 160, 170)
WARM_AT = 400
SHAPE, DIAMETER_PX = (128, 128), 22.0
RULES = '[[rules]]\nname = "onset"\nevent = "anaphase_onset"\npulse_ms = 1\n'


class Soak:
    """A microscope that surveys the positions again and again, and all that goes wrong."""

    def __init__(self, daemon: DaemonProcess, folder: Path) -> None:
        self.daemon, self.folder = daemon, folder
        self.client = daemon.client()
        self.unanswered = collections.Counter()
        self.statuses, self.faults = collections.Counter(), collections.Counter()
        self.fired, self.held_ids = [], []
        self.recent = collections.deque(maxlen=6 * POSITIONS)
        self.unsent = []
        self.dice = np.random.default_rng(0)

    def survey(self, number: int) -> None:
        run, seq = divmod(number, SURVEYS_A_RUN)
        if seq == 0:
            self.start_run(run)
        frames = [replace(dish.frame(seq), run=f"run{run}") for dish in self.dishes]
        if seq // 40 % 2:
            frames[0] = replace(frames[0], pixels=frames[0].pixels[:112, :120])
        self.unsent += frames
        if number % 50 < 46:  # The other surveys are saved up, and overload the daemon at once.
            self.exchange(self.unsent)
            self.recent.extend(self.unsent)
            self.unsent = []
        if number % 7 == 0:
            self.exchange([self.recent[i] for i in self.dice.integers(len(self.recent), size=3)])
        if number % 11 == 0:
            self.send_rubbish(number)
        if number % 90 in (60, 63):
            (self.daemon.commands().disarm if number % 90 == 60 else self.daemon.commands().arm)()
        if number % 170 == 100:
            self.reload()
        if number % 300 in (152, 172):
            self.fill_disk(number % 300 == 152)
        if number in KILLED_AT:
            self.kill(truncate_kernels=number == KILLED_AT[-1])

    def start_run(self, run: int) -> None:
        self.client.close()
        self.client = self.daemon.client()
        self.dishes = [
            Specimen(
                100 * run + n, SHAPE, 5, DIAMETER_PX, 300, position=f"P{n}", dividing_share=0.8
            )
            for n in range(POSITIONS)
        ]

    def exchange(self, frames: list[Frame]) -> None:
        for frame in frames:
            self.client.send(frame, timeout_s=60)
            self.unanswered[frame.position, frame.seq] += 1
        for _ in frames:
            if not (result := self.client.receive(timeout_s=60)):
                return
            key = (result["position"], result["seq"])
            self.unanswered[key] -= 1
            self.statuses[result["status"]] += 1
            self.fired += [trigger | {"run": result.get("run")} for trigger in result["triggers"]]
            self.held_ids += [trigger["id"] for trigger in result["held_back"]]
            self.faults.update(trigger["reason"] for trigger in result["held_back"])

    def send_rubbish(self, number: int) -> None:
        noise = self.dice.integers(0, 2**16, SHAPE, np.uint16)
        for index, pixels in enumerate((noise, noise | 65535, noise * np.nan, noise[0])):
            self.exchange([Frame("rubbish", 4 * number + index, 300.0 * number + index, pixels)])

    def reload(self) -> None:
        members = dict(load_bundle().members)
        manifest = json.loads(members[archive.MANIFEST]) | {"format": 99}
        newer = archive.pack(members | {archive.MANIFEST: json.dumps(manifest).encode()})
        for packed in (newer, archive.pack(members)[:-1000]):
            (self.folder / "bad.cue").write_bytes(packed)
            try:
                self.daemon.commands().reload(str(self.folder / "bad.cue"))
                self.faults["bad bundle taken"] += 1
            except CellcueError:
                pass
        self.daemon.commands().reload()

    def fill_disk(self, full: bool) -> None:
        """No file may grow past the ledger's size, which the journal's pictures soon exceed."""
        self.faults["disk full"] += bool(self.daemon.commands().status()["problems"])
        size = (self.daemon.state_dir / "ledger").stat().st_size if full else resource.RLIM_INFINITY
        resource.prlimit(
            self.daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY)
        )

    def kill(self, truncate_kernels: bool) -> None:
        self.daemon.process.kill()
        self.daemon.process.wait()
        for file in (self.folder / "kernels").rglob("*.nb?") if truncate_kernels else ():
            os.truncate(file, file.stat().st_size // 2)
        self.daemon.start()
        for frame in self.recent:
            self.exchange([frame])


def doubles(triggers: list[dict]) -> int:
    """Pairs of triggers for one place, within ten minutes of one run."""
    by_field = collections.defaultdict(list)
    for trigger in triggers:
        by_field[trigger["run"], trigger["position"]].append(trigger)
    return sum(
        abs(a["time_s"] - b["time_s"]) <= 600
        and np.hypot(a["x_px"] - b["x_px"], a["y_px"] - b["y_px"]) < DIAMETER_PX / 2
        for field in by_field.values()
        for a, b in itertools.combinations(field, 2)
    )


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name, VirtualController() as controller:
        folder = Path(name)
        (folder / "rules.toml").write_text(RULES)
        options = ("--config", folder / "rules.toml", "--serial", controller.port)
        env = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
        with (
            DaemonProcess(*options, state_dir=folder / "state", env=env) as daemon,
            zmq.Context() as context,
            context.socket(zmq.SUB) as never_read,
        ):
            never_read.linger = 0
            never_read.subscribe(b"")
            soak = Soak(daemon, folder)
            for number in range(SURVEYS):
                soak.survey(number)
                if number == KILLED_AT[-1]:
                    never_read.connect(daemon.results)
                if number == WARM_AT:
                    warm_mb = memory_mb(daemon)
            soak.exchange(soak.unsent)
            growth = 100 * (memory_mb(daemon) / warm_mb - 1)
            soak.client.close()
        yield from account(soak, read_journal(folder / "state"), [p.id for p in controller.pulses])
        yield Figure(f"growth of resident memory from {warm_mb:.0f} MB", growth, "%", at_most=5)


def account(soak: Soak, entries: list, pulse_ids: list[int]) -> Iterator[Figure]:
    fired_ids = [trigger["id"] for trigger in soak.fired]
    outcomes = {entry.id: entry.outcome for entry in entries}
    yield Figure("messages answered", soak.statuses.total(), at_least=FRAMES)
    yield Figure("  dropped (overload, repeats)", soak.statuses["dropped"], at_least=1)
    yield Figure("  rejected (malformed, NaN)", soak.statuses["rejected"], at_least=1)
    yield Figure("triggers fired", len(fired_ids), at_least=1)
    for outcome, count in collections.Counter(outcomes.get(n) for n in fired_ids).most_common():
        yield Figure(f"  {outcome}", count)
    yield Figure(
        "held back as fired before a restart", soak.faults["fired_before_restart"], at_least=1
    )
    yield Figure("held back as disarmed", soak.faults["disarmed"], at_least=1)
    yield Figure("times that the journal met a full disk", soak.faults["disk full"], at_least=1)
    all_ids = fired_ids + soak.held_ids
    acknowledged = {number for number, outcome in outcomes.items() if outcome == "acknowledged"}
    possible = {n for n in fired_ids if outcomes.get(n) in ("acknowledged", "unknown")}
    faults = {
        "messages without exactly one result": sum(map(abs, soak.unanswered.values())),
        "fired triggers that the journal lacks": len(set(fired_ids) - set(outcomes)),
        "held-back triggers that the journal lacks": len(set(soak.held_ids) - set(outcomes)),
        "journalled triggers that no result holds": len(set(outcomes) - set(all_ids)),
        "ids used twice": len(all_ids) - len(set(all_ids)),
        "double triggers": doubles(soak.fired),
        "double or stray pulses": len(pulse_ids) - len(set(pulse_ids) & possible),
        "acknowledged triggers without a pulse": len(acknowledged - set(pulse_ids)),
        "triggers from noise, NaN or saturation": sum(
            t["position"] == "rubbish" for t in soak.fired
        ),
        "bad bundles taken": soak.faults["bad bundle taken"],
    }
    yield from (Figure(name, count, at_most=0) for name, count in faults.items())
