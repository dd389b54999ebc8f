"""Picture strips around misses and false alarms, cut from the recordings."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from cellcue.errors import CellcueError
from cellcue.pages import pictures
from cellcue.replay import Recording, open_recording
from cellcue.scoring.events import Placed
from cellcue_trainer.assess.score.replayed import Replayed

FRAME_OFFSETS = range(-3, 3)

_SIDE_DIAMETERS = 3.6
_TILE_PX = 90
_GAMMA = 0.7


def cut_strips(replayed: Replayed, places: Sequence[Placed]) -> tuple[dict[Placed, str], list[str]]:
    """A picture's data URI for each place, and a note for each recording that cannot be opened."""
    by_recording = defaultdict(list)
    for place in places:
        by_recording[replayed.positions[place.position].origin.recording].append(place)
    strips: dict[Placed, str] = {}
    notes = []
    for path, own_places in by_recording.items():
        try:
            with open_recording(path, replayed.record.read_options) as recording:
                strips |= _cut_from(recording, replayed, own_places)
        except CellcueError as error:
            notes.append(f"Some pictures are missing. {error}")
    return strips, notes


def _cut_from(recording: Recording, replayed: Replayed, places: list[Placed]) -> dict[Placed, str]:
    shown_in = defaultdict(list)
    for place in dict.fromkeys(places):
        for offset in FRAME_OFFSETS:
            shown_in[place.position, place.seq + offset].append(place)
    tiles: dict[Placed, dict[int, np.ndarray]] = defaultdict(dict)
    for (position, seq), shown in sorted(shown_in.items(), key=lambda item: item[0]):
        origin = replayed.positions[position].origin
        try:
            plane = recording.frame(origin.position, seq).planes[0]
        except CellcueError:  # Before the start, past the end, or lost: the tile stays black.
            continue
        side_px = round(_SIDE_DIAMETERS * origin.diameter_px) if origin.diameter_px else _TILE_PX
        for place in shown:
            tiles[place][seq - place.seq] = pictures.crop(plane, place.x_px, place.y_px, side_px)
    return {place: _picture_uri(own_tiles) for place, own_tiles in tiles.items()}


def _picture_uri(tile_at_offset: dict[int, np.ndarray]) -> str:
    grey_range = pictures.display_range(np.hstack(list(tile_at_offset.values())))
    row = [
        pictures.resize(pictures.stretch(tile_at_offset[offset], grey_range, _GAMMA), _TILE_PX)
        if offset in tile_at_offset
        else np.zeros((_TILE_PX, _TILE_PX), np.uint8)
        for offset in FRAME_OFFSETS
    ]
    return pictures.data_uri(pictures.strip(row), "jpeg")
