"""The cells that a daemon left behind: those of its triggers, and of the frames it recorded."""

import contextlib
from pathlib import Path

import numpy as np

from cellcue.core.wording import counted
from cellcue.errors import CellcueError
from cellcue.journal import RecordedRun, is_journal, read_journal, recorded_runs
from cellcue.vision.vignette_files import fit_images
from cellcue_trainer.data.cells import CROP_PX, DIAMETER_PX
from cellcue_trainer.labelling.sources import FieldSource, ImageName, NoNucleiError, Source

_ON_TRIGGER, _ON_CELL = 0, 1


def daemon_sources(path: Path, diameter_px: float | None) -> list[Source]:
    """What a state folder, a journal or a recorded run holds; nothing for any other folder."""
    sources: list[Source] = [JournalSource(path)] if is_journal(path) else []
    for run in map(RecordedRun, recorded_runs(path)):
        # One empty run should not stand in the way of the others.
        with contextlib.suppress(NoNucleiError):
            sources += [_run_source(run, diameter_px)] if run.frame_count else []
    return sources


def _run_source(run: RecordedRun, diameter_px: float | None) -> Source:
    """The frames as the daemon saw them, with no more channels than its bundle used."""
    bundle, settings = run.first_setup()
    return FieldSource(
        run.path,
        run.frame_keys,
        lambda position, seq: run.frame(position, seq).planes[: bundle.channel_count],
        diameter_px or settings.diameter,
    )


class JournalSource(Source):
    """One image a trigger: its cell as the classifier saw it, brought to the project's scale."""

    has_fields, is_to_scale, step_px = False, True, 1.0

    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries = {ImageName(f"trigger {entry.id}", 0): entry for entry in read_journal(path)}
        self.names = list(self._entries)
        self.description = f"{path}: {counted(len(self.names), 'trigger')}, fired or held back"

    def read(self, name: ImageName) -> np.ndarray:
        return self._vignette(name, _ON_CELL)

    def group(self, name: ImageName, across: float, down: float) -> str:
        fields = self._entries[name].fields
        return f"{fields.get('run') or ''}/{fields['position']}/track-{fields['track']}"

    def caption(self, name: ImageName) -> str:
        entry = self._entries[name]
        return "{position}, frame {seq}: rule {rule}, ".format(**entry.fields) + entry.outcome

    def film(self, name: ImageName, planes: np.ndarray) -> list[tuple[str, np.ndarray | None]]:
        return [("around the trigger", self._vignette(name, _ON_TRIGGER))]

    def files(self) -> list[Path]:
        """None that matter: an entry never changes its pixels, and new ones change `names`."""
        return []

    def _vignette(self, name: ImageName, which: int) -> np.ndarray:
        entry = self._entries.get(name)
        if entry is None or (vignettes := entry.vignettes()) is None:
            raise CellcueError(f"{self.path} has no picture of {name.image}.")
        step_px = entry.fields["vignette_diameter_px"] / DIAMETER_PX
        return fit_images([vignettes[which]], CROP_PX, step_px)[0]
