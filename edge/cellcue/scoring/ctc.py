"""Ground truth in the Cell Tracking Challenge's format: `man_track.txt` and marker images."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile

from cellcue.errors import CellcueError
from cellcue.scoring.detection import label_centres
from cellcue.scoring.events import Event

LINEAGE_FILE = "man_track.txt"


class Track(NamedTuple):
    """One line of `man_track.txt`. `parent` is 0 if unknown."""

    label: int
    first_seq: int
    last_seq: int
    parent: int


class ChallengeTruth:
    """The truth in `path`: a `TRA` folder, the `_GT` folder above it, or its `man_track.txt`."""

    def __init__(self, path: Path) -> None:
        choices = (path / LINEAGE_FILE, path / "TRA" / LINEAGE_FILE, path)
        lineage = next((choice for choice in choices if choice.is_file()), None)
        if lineage is None:
            raise CellcueError(
                f"{path} has no {LINEAGE_FILE}: give the movie's _GT folder, such as 02_GT."
            )
        self.folder = lineage.parent
        self.tracks = _read_tracks(lineage)
        self._marker_files = {
            int(name[1]): file
            for file in self.folder.iterdir()
            if (name := re.fullmatch(r"man_track(\d+)\.tiff?", file.name, re.IGNORECASE))
        }

    @property
    def shape(self) -> tuple[int, ...]:
        return self.markers(min(self._marker_files, default=0)).shape

    def markers(self, seq: int) -> np.ndarray:
        """The `(H, W)` image in which each nucleus of frame `seq` is marked with its track."""
        if seq not in self._marker_files:
            raise CellcueError(
                f"{self.folder} has no man_track{seq:03d}.tif: copy the whole TRA folder."
            )
        file = self._marker_files[seq]
        try:
            markers = tifffile.imread(file)
        except (ValueError, RuntimeError) as error:  # tifffile's and the codecs' own errors
            raise CellcueError(f"{file} cannot be read ({error}): copy it again.") from error
        if markers.ndim != 2:
            raise CellcueError(f"{file} is not one plane: only 2D truth can be scored.")
        return markers

    def divisions(self, position: str) -> list[Event]:
        """Each track with two or more children, as an event of the position with this name.

        Its frame is the children's first, and its place the mean of their first markers.
        """
        children: dict[int, list[Track]] = defaultdict(list)
        for track in self.tracks:
            if track.parent:
                children[track.parent].append(track)
        families = [family for family in children.values() if len(family) > 1]
        places = self._first_places([child for family in families for child in family])
        events = []
        for family in families:
            x_px, y_px = np.mean([places[child.label] for child in family], axis=0).tolist()
            events.append(Event(position, min(child.first_seq for child in family), x_px, y_px))
        return sorted(events, key=lambda event: event.seq)

    def _first_places(self, tracks: list[Track]) -> dict[int, np.ndarray]:
        starting: dict[int, list[int]] = defaultdict(list)
        for track in tracks:
            starting[track.first_seq].append(track.label)
        places: dict[int, np.ndarray] = {}
        for seq, labels in starting.items():
            present, xy_px = label_centres(self.markers(seq))
            marked = dict(zip(present.tolist(), xy_px, strict=True))
            if missing := [label for label in labels if label not in marked]:
                raise CellcueError(
                    f"{self._marker_files[seq]} has no marker {missing[0]}, though that track "
                    f"starts there: check that {LINEAGE_FILE} belongs to these images."
                )
            places |= {label: marked[label] for label in labels}
        return places


def _read_tracks(path: Path) -> list[Track]:
    tracks = []
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        if not re.fullmatch(r"\s*(\d{1,9}\s+){3}\d{1,9}\s*", line):
            raise CellcueError(
                f"{path} line {number}: expected four whole numbers "
                "(track, first frame, last frame, parent)."
            )
        tracks.append(Track(*map(int, line.split())))
    return tracks
