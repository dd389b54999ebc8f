"""The page's server: it asks the daemon for raw pixels and results, and makes the pictures."""

import json
import os
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIEnvironment

import msgpack
import numpy as np

from cellcue.client.control import Control
from cellcue.errors import CellcueError
from cellcue.pages import pictures, render
from cellcue.pages.palette import class_colours
from cellcue.pages.strips import Tile, draw_tiles
from cellcue.pages.web import serve_page
from cellcue.service.status_text import describe_link

_LONGEST_SIDE_PX = 1400
_GAMMA = 0.7
_NICENESS = 10
_PATIENCE_S = 4.0
_CELL_COLUMNS = ("track", "x_px", "y_px", "label", "confidence", "area_px")


def watch(daemon: Control, host: str, port: int) -> None:
    """Serve the page until Ctrl-C."""
    if hasattr(os, "nice"):  # On the daemon's own machine, frames come before pictures.
        os.nice(_NICENESS)
    with serve_page(WatchApp(daemon), host, port) as page:
        print(f"Open {page.url} (Ctrl-C stops the page, not the daemon).", flush=True)
        page.wait()


class WatchApp:
    """`/` is the page, which keeps asking `/view` for what has changed. It can command nothing."""

    def __init__(self, daemon: Control) -> None:
        self._daemon = daemon

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        status, kind, body = "404 Not Found", "text/plain", "There is no such page."
        if environ["PATH_INFO"] == "/":
            page = render("cellcue.service.watch", "watch.html", endpoint=self._daemon.endpoint)
            status, kind, body = "200 OK", "text/html", page
        elif environ["PATH_INFO"] == "/view":
            view = self._view(dict(parse_qsl(environ.get("QUERY_STRING", ""))))
            status, kind, body = "200 OK", "application/json", json.dumps(view)
        headers = [("Content-Type", f"{kind}; charset=utf-8"), ("Cache-Control", "no-store")]
        start_response(status, headers)
        return [body.encode()]

    def _view(self, query: dict[str, str]) -> dict[str, Any]:
        request: dict[str, Any] = {key: query.get(key) for key in ("position", "field", "daemon")}
        request |= {key: _count(query.get(key, "")) for key in ("number", "frame_number")}
        try:
            view = self._daemon.ask("view", _PATIENCE_S, **request)
        except CellcueError as error:
            return {"error": str(error)}
        if "daemon" not in view:
            return {"error": "The daemon is of another release: run the watch of its own cellcue."}
        view["colours"] = class_colours(view["status"]["bundle"]["classes"])
        view["controller"] = describe_link(view["status"])
        if "attached" in view:
            view["frame"] |= _drawn_frame(view["frame"].pop("layout"), *view.pop("attached"))
        for trigger in view["triggers"]:
            if "tiles" in trigger:
                trigger["strip"] = _drawn_strip(trigger.pop("tiles"), trigger.pop("before_count"))
        return view


def _array(dtype: str, shape: list[int], data: bytes) -> np.ndarray:
    return np.frombuffer(data, dtype).reshape(shape)


def _drawn_strip(packed_tiles: list[Any], before_count: int) -> str:
    tiles = [Tile(offset_s, _array(*layout)) for offset_s, *layout in packed_tiles]
    return render("cellcue.service.watch", "strip.html", picture=draw_tiles(tiles, before_count))


def _drawn_frame(layout: list[Any], pixels: bytes, packed_result: bytes) -> dict[str, Any]:
    plane, result = _array(layout[0], layout[1], pixels), msgpack.unpackb(packed_result)
    small = (
        plane if max(plane.shape) <= _LONGEST_SIDE_PX else pictures.resize(plane, _LONGEST_SIDE_PX)
    )
    return {key: result.get(key) for key in ("seq", "diameter_px", "flaw", "followed")} | {
        "picture": pictures.data_uri(pictures.stretch(small, gamma=_GAMMA), "jpeg"),
        "cells": {name: result["cells"][name] for name in _CELL_COLUMNS},
    }


def _count(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 19 else 0
