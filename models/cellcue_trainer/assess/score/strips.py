"""Picture strips around misses and false alarms, cut from the recordings."""

import bisect
import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from cellcue.core.frame import Frame
from cellcue.errors import CellcueError
from cellcue.io.readers.options import ReadOptions
from cellcue.journal import RecordedRun, is_recorded_run
from cellcue.pages.strips import TILES_A_SIDE, StripPicture, strip_in_movie
from cellcue.replay import open_recording
from cellcue.replay.provenance import Origin, checksum
from cellcue.scoring.events import Placed
from cellcue_trainer.assess.score.replayed import Replayed, ReplayedPosition

_Reader = Callable[[Origin, int], Frame]


def cut_strips(
    replayed: Replayed, places: Sequence[Placed]
) -> tuple[dict[Placed, StripPicture], list[str]]:
    """A strip for each place, and a note for each recording that is gone or is another now."""
    by_recording: dict[Path, dict[str, list[Placed]]] = defaultdict(lambda: defaultdict(list))
    for place in places:
        path = replayed.positions[place.position].origin.recording
        by_recording[path][place.position].append(place)
    strips: dict[Placed, StripPicture] = {}
    notes = []
    for path, by_position in by_recording.items():
        try:
            with _reader(path, replayed.record.read_options) as read:
                for name, own_places in by_position.items():
                    strips.update(_cut(read, replayed.positions[name], own_places))
        except CellcueError as error:
            notes.append(f"Some pictures are missing. {error}")
    return strips, notes


@contextlib.contextmanager
def _reader(path: Path, options: ReadOptions) -> Iterator[_Reader]:
    if is_recorded_run(path):
        run = RecordedRun(path)
        yield lambda origin, seq: run.frame(origin.position, seq, origin.first_step)
    else:
        with open_recording(path, options) as recording:
            yield lambda origin, seq: recording.frame(origin.position, seq)


def _cut(
    read: _Reader, position: ReplayedPosition, places: list[Placed]
) -> Iterator[tuple[Placed, StripPicture]]:
    origin, seqs = position.origin, position.seqs
    for seq, expected in origin.checksums.items():
        if checksum(read(origin, seq).planes[0]) != expected:
            raise CellcueError(
                f"{origin.recording} has changed since it was replayed: replay it again."
            )

    @functools.lru_cache(4 * TILES_A_SIDE)
    def plane(index: int) -> np.ndarray:
        return read(origin, seqs[index]).planes[0]

    for place in sorted(places, key=lambda place: place.seq):
        # An event in a lost frame is first seen in the next.
        index = min(bisect.bisect_left(seqs, place.seq), len(seqs) - 1)
        place_px = place.x_px, place.y_px
        yield place, strip_in_movie(place_px, origin.diameter_px, position.times_s, index, plane)
