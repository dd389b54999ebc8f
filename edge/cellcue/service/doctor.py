"""Finding out, before an experiment, what would stop or slow the daemon."""

import dataclasses
import functools
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from cellcue.bundle import Bundle, load_bundle
from cellcue.core.keys import read_server_keys
from cellcue.core.wording import counted
from cellcue.errors import CellcueError, suggest
from cellcue.pipeline import Pipeline
from cellcue.service import doctor_machine as machine
from cellcue.service.config import ServeConfig, load_config
from cellcue.service.doctor_machine import Finding
from cellcue.sim import Specimen
from cellcue_bridge.link import Link

INSTALLED_CONFIG = Path("/etc/cellcue/cellcue.toml")

_TIMED_FRAMES = 5
_TIMED_SHAPE = (700, 1100)
_TIMED_NUCLEI = 350
_TIMED_DIAMETER_PX = 22.0


class Doctor:
    """Examines the daemon that `config_file` describes. It changes nothing, and binds no port."""

    def __init__(self, config_file: Path | None, root: Path = Path("/")) -> None:
        self._config_file = config_file
        self._checks: dict[str, Callable[[], Finding]] = {
            "config": self._check_config,
            "bundle": self._check_bundle,
            "cores": lambda: machine.check_cores(root),
            "serial": lambda: machine.check_serial(self._config),
            "nvgetty": lambda: machine.check_nvgetty(self._config, root),
            "disk": lambda: machine.check_disk(self._config),
            "frame": self._time_frame,
        }

    def examine(self, names: Sequence[str] = ()) -> Iterator[tuple[str, Finding]]:
        """Run the named checks, or all of them, and yield each one's name and finding."""
        for name in names:
            if name not in self._checks:
                raise CellcueError(f"No check is called {name!r}. {suggest(name, self._checks)}")
        first_to_report: dict[str, str] = {}
        for name in dict.fromkeys(names or self._checks):
            try:
                finding = self._checks[name]()
            except (CellcueError, OSError) as error:
                # Its message already ends with the way out.
                finding = Finding("FAIL", str(error))
                if (first := first_to_report.setdefault(str(error), name)) != name:
                    finding = Finding("warn", "not checked", f"mend the {first} first")
            yield name, finding

    @functools.cached_property
    def _config(self) -> ServeConfig:
        return load_config(self._config_file)

    @functools.cached_property
    def _bundle(self) -> Bundle:
        return load_bundle(self._config.bundle)

    def _check_config(self) -> Finding:
        config = self._config
        config.check_sockets()
        if config.keys:
            read_server_keys(config.keys)
        if config.serial:
            try:
                Link(
                    config.serial,
                    config.dialect,
                    baud=config.baud,
                    template=config.template,
                    on_outcome=print,
                )
            except ValueError as error:
                raise CellcueError(f"{self._config_file}: {error}") from error
        names = (
            ["the bundle's own event"] if config.rules is None else [r.name for r in config.rules]
        )
        rules = ", ".join(names) or "none"
        source = self._config_file or "no file given, so the defaults"
        return Finding("ok", f"{source}; frames on {config.frames}; rules: {rules}")

    def _check_bundle(self) -> Finding:
        bundle = self._bundle
        Pipeline(bundle, self._config)  # It refuses a rule on a class that the bundle lacks.
        return Finding("ok", f"{bundle.name} passes its self-check and suits the rules")

    def _time_frame(self) -> Finding:
        """This also compiles the kernels, so that the daemon finds them in the cache."""
        bundle, config = self._bundle, self._config
        diameter_px = _TIMED_DIAMETER_PX if bundle.needs_nuclei else config.diameter
        settings = config.model_copy(update={"diameter": diameter_px, "rules": None})
        pipeline = Pipeline(bundle, settings, config.threads)
        pipeline.warm_up()
        specimen = Specimen(shape=_TIMED_SHAPE, nuclei=_TIMED_NUCLEI)
        times_s = []
        for frame in specimen.frames(_TIMED_FRAMES):
            frame = dataclasses.replace(
                frame, pixels=frame.planes.repeat(bundle.channel_count, axis=0), channels=None
            )
            start_s = time.perf_counter()
            result = pipeline.process(frame)
            times_s.append(time.perf_counter() - start_s)
        found = len(result.cells or ())
        if bundle.needs_nuclei and found < _TIMED_NUCLEI / 2:
            text = f"only {found} of {_TIMED_NUCLEI} simulated nuclei were found"
            return Finding("FAIL", text, "install cellcue again")
        frame_s = statistics.median(times_s)
        height, width = _TIMED_SHAPE
        text = f"{1e3 * frame_s:.0f} ms for {width} x {height} px"
        text += f" with {counted(found, 'nucleus', 'nuclei')}" if found else ""
        if late := [
            rule.name
            for rule in config.rules_for(bundle.default_events)
            if rule.deadline_s < frame_s
        ]:
            text += f", which is past the deadline of {', '.join(late)}"
            return Finding("warn", text, "raise deadline_s, or use a bundle with cheaper features")
        return Finding("ok", text)
