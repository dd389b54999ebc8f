"""A result's cells as msgpack, straight from their arrays: no Python object is made for a value."""

import functools
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

from cellcue.core.results import FrameResult

_NIL, _FLOAT64, _UINT32 = 0xC0, 0xCB, 0xCE
_TAGGED_FLOAT = np.dtype([("tag", "u1"), ("value", ">f8")])
_TAGGED_COUNT = np.dtype([("tag", "u1"), ("value", ">u4")])


def pack_result(fields: Mapping[str, Any], result: FrameResult) -> bytes:
    """The map of `fields`, and `cells` as `result.cell_columns()` gives them."""
    packer, cells = msgpack.Packer(autoreset=False), result.cells
    if not cells:
        return msgpack.packb({**fields, "cells": result.cell_columns()})
    packer.pack_map_header(len(fields) + 1)
    for item in fields.items():
        packer.pack(item[0])
        packer.pack(item[1])
    columns = result.cell_arrays()
    packer.pack("cells")
    packer.pack_map_header(len(columns))
    parts = [packer.bytes()]
    packer.reset()
    packer.pack_array_header(len(cells))
    header = packer.bytes()
    for name, values in columns.items():
        if name == "label":
            body = b"".join(_packed_classes(cells.classes)[values].tolist())
        elif isinstance(values, np.ndarray):
            body = _pack_numbers(values)
        else:
            body = msgpack.packb(values) * len(cells)
        parts += [_packed_name(name), header, body]
    return b"".join(parts)


_packed_name = functools.lru_cache(maxsize=256)(msgpack.packb)


@functools.lru_cache(maxsize=4)
def _packed_classes(classes: tuple[str, ...]) -> np.ndarray:
    return np.array([msgpack.packb(name) for name in classes], object)


def _pack_numbers(values: np.ndarray) -> bytes:
    is_float = values.dtype.kind == "f"
    tagged = np.empty(len(values), _TAGGED_FLOAT if is_float else _TAGGED_COUNT)
    tagged["tag"], tagged["value"] = _FLOAT64 if is_float else _UINT32, values
    if not is_float or not (unknown := np.isnan(values)).any():
        return tagged.tobytes()
    tagged["tag"][unknown] = _NIL
    kept = np.ones((len(values), _TAGGED_FLOAT.itemsize), bool)
    kept[unknown, 1:] = False
    return tagged.view(np.uint8)[kept.ravel()].tobytes()
