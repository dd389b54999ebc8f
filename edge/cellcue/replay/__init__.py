"""Recordings: reading them, and running them through the pipeline. See docs/replay.md."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cellcue.io.readers.options import ReadOptions
    from cellcue.replay.api import replay
    from cellcue.replay.data_frames import ReplayTables, replay_tables
    from cellcue.replay.recording import Recording, open_recording

__all__ = ["ReadOptions", "Recording", "ReplayTables", "open_recording", "replay", "replay_tables"]

_MODULE_OF = {
    "ReadOptions": "io.readers.options",
    "Recording": "replay.recording",
    "open_recording": "replay.recording",
    "replay": "replay.api",
    "ReplayTables": "replay.data_frames",
    "replay_tables": "replay.data_frames",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that reading a recording does not load the pipeline."""
    if name not in _MODULE_OF:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"cellcue.{_MODULE_OF[name]}"), name)
