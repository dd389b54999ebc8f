"""A result's cells as msgpack, straight from their arrays: no Python object is made for a value."""

import functools
import itertools
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

from cellcue.core.results import CELL_COLUMNS, SHARED_COLUMNS, FrameResult

_NIL, _FLOAT64, _UINT32 = b"\xc0", 0xCB, 0xCE
_TAGGED_FLOAT = np.dtype([("tag", "u1"), ("value", ">f8")])
_TAGGED_COUNT = np.dtype([("tag", "u1"), ("value", ">u4")])


def pack_result(fields: Mapping[str, Any], result: FrameResult) -> bytes:
    """The map of `fields`, and `cells` as `result.cell_columns()` gives them."""
    cells = result.cells
    if not cells:
        return msgpack.packb({**fields, "cells": result.cell_columns()})
    table, labels = result.rounded
    bodies = dict.fromkeys(CELL_COLUMNS, b"")
    bodies |= {name: msgpack.packb(getattr(result, name)) * len(cells) for name in SHARED_COLUMNS}
    bodies["track"], bodies["parent"] = _pack_counts(cells.track), _pack_counts(cells.parent)
    bodies["label"] = b"".join(map(_packed_classes(cells.classes).__getitem__, labels.tolist()))
    bodies.update(zip(result.rounded_names, _pack_floats(table), strict=True))
    packer = msgpack.Packer()
    # The last value, a nil, gives way to the cells.
    parts = [packer.pack({**fields, "cells": None})[:-1], packer.pack_map_header(len(bodies))]
    header = packer.pack_array_header(len(cells))
    for name, body in bodies.items():
        parts += [packer.pack(name), header, body]
    return b"".join(parts)


@functools.lru_cache(maxsize=4)
def _packed_classes(classes: tuple[str, ...]) -> list[bytes]:
    return list(map(msgpack.packb, classes))


def _pack_counts(values: np.ndarray) -> bytes:
    tagged = np.empty(len(values), _TAGGED_COUNT)
    tagged["tag"], tagged["value"] = _UINT32, values
    return tagged.tobytes()


def _pack_floats(table: np.ndarray) -> list[bytes]:
    """Each row, with nil for NaN."""
    tagged = np.empty(table.shape, _TAGGED_FLOAT)
    tagged["tag"], tagged["value"] = _FLOAT64, table
    bodies, unknown = [row.tobytes() for row in tagged], np.isnan(table)
    for row in unknown.any(axis=1).nonzero()[0].tolist():
        size, gaps = _TAGGED_FLOAT.itemsize, unknown[row].nonzero()[0].tolist()
        runs = itertools.pairwise([-1, *gaps, table.shape[1]])
        bodies[row] = _NIL.join([bodies[row][size * (gap + 1) : size * stop] for gap, stop in runs])
    return bodies
