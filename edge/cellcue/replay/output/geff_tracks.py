"""Tracks in the Graph Exchange File Format, which napari, TrackMate and traccuracy read."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cellcue.errors import import_extra
from cellcue.replay.output.spool import CellSpool

_WHOLE = {"t": "seq", "track": "track", "parent": "parent", "class_index": "label"}
_REAL = {"y": "y_px", "x": "x_px"} | {name: name for name in ("area_px", "intensity", "confidence")}
# Each property is a folder.
_UNSAFE_IN_NAME = re.compile(r'[\x00-\x1f<>:"/\\|?*]|[. ]$')


def write_geff(
    path: Path, spool: CellSpool, classes: Sequence[str], measures: Sequence[str]
) -> None:
    """One node a cell and frame, numbered in the order of `cells.csv`."""
    geff = import_extra("geff", "tables")
    columns = {name: spool.column(column, np.int32) for name, column in _WHOLE.items()}
    columns |= {name: spool.column(column) for name, column in _REAL.items()}
    columns["time_s"] = spool.column("time_s", np.float64)
    columns |= {_UNSAFE_IN_NAME.sub("_", name): spool.column(name) for name in measures}
    axes = [{"name": "t", "type": "time", "unit": "frame"}]
    axes += [{"name": name, "type": "space", "unit": "pixel"} for name in "yx"]
    metadata = geff.GeffMetadata(
        directed=True,
        axes=axes,
        node_props_metadata={},
        edge_props_metadata={},
        extra={"cellcue": {"classes": list(classes)}},
    )
    geff.core_io.write_arrays(
        path,
        np.arange(len(columns["t"]), dtype=np.uint64),
        {name: _property(values) for name, values in columns.items()},
        link_nodes(columns["track"], columns["parent"], columns["t"]).astype(np.uint64),
        {},
        metadata,
    )


def link_nodes(track: np.ndarray, parent: np.ndarray, seq: np.ndarray) -> np.ndarray:
    """`(N, 2)` edges between rows in time order: along each track, and from mother to daughter."""
    order = np.argsort(track, kind="stable")
    goes_on = track[order[1:]] == track[order[:-1]]
    along = np.column_stack([order[:-1][goes_on], order[1:][goes_on]])
    ids, starts, lengths = np.unique(track[order], return_index=True, return_counts=True)
    firsts, mothers = order[starts], parent[order[starts + lengths - 1]]
    births = []
    for first, mother in zip(firsts[mothers > 0], mothers[mothers > 0], strict=True):
        if (k := np.searchsorted(ids, mother)) < len(ids) and ids[k] == mother:
            rows = order[starts[k] : starts[k] + lengths[k]]
            births += [(row, first) for row in rows[seq[rows] < seq[first]][-1:]]
    return np.concatenate([along, np.array(births, int).reshape(-1, 2)])


def _property(values: np.ndarray) -> dict[str, Any]:
    unknown = np.isnan(values)
    return {"values": values, "missing": unknown if unknown.any() else None}
