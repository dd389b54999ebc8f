"""The pictures that show one cell: close up, in each channel, in its field and over time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cellcue.errors import CellcueError
from cellcue.pages import pictures
from cellcue.vision.vignettes import cut_vignettes
from cellcue_trainer.data.cells import DIAMETER_PX
from cellcue_trainer.labelling.points import OpenImage, cut_point, open_image
from cellcue_trainer.labelling.pool import Pool
from cellcue_trainer.labelling.project import Project
from cellcue_trainer.labelling.records import Origin, Place

_CLOSE_UP_DIAMETERS = 3.6
_CLOSE_UP_PX = 400
_TILE_PX = 152
_FIELD_PX = 800
_FIELD_GAMMA = 0.7
_OUTLINE_COLOUR = "#ffd23f"
# The cell's brightest pixels get this share of white, to leave room for a brighter neighbour.
_CELL_WHITE_SHARE = 0.92


@dataclass(frozen=True, eq=False)
class Card:
    """`view` is what the page shows. `point` is what to keep, unless the project has it already."""

    view: dict[str, Any]
    point: tuple[Origin, np.ndarray] | None


def make_card(project: Project, pool: Pool, place: Place) -> Card:
    if image := open_image(pool, place.digest):
        view = _view_in_image(image, place)
        if pool.sources[1:]:
            view["caption"] = f"{image.source.path.name}: {view['caption']}"
        return Card(view, cut_point(project, image, place))
    if (vignette := project.vignette(place)) is None:
        raise CellcueError(
            "This cell's image has changed or gone since the page was opened. Your labels are "
            "safe: start `cellcue-trainer label` again."
        )
    caption = "From images that are not open now"
    return Card(_close_ups(vignette, None) | {"caption": caption, "film": [], "field": None}, None)


def thumbnail(vignette: np.ndarray) -> bytes:
    """A JPEG file of the nuclear plane."""
    return pictures.encode(pictures.stretch(vignette[0], _grey_range(vignette[0])), "jpeg")


def _view_in_image(image: OpenImage, place: Place) -> dict[str, Any]:
    source, name, planes = image
    _, height, width = planes.shape
    side_px = round(_CLOSE_UP_DIAMETERS * DIAMETER_PX * source.step_px)
    side_px = side_px if source.has_fields else max(height, width)

    def around(pixels: np.ndarray) -> np.ndarray:
        return cut_vignettes(pixels, np.array([place.x_px]), np.array([place.y_px]), side_px)[0]

    close = around(planes)
    view = _close_ups(close, _own_mask(source.masks(planes), place, side_px))
    film = source.film(name, planes)
    grey_range = _grey_range(close[0])
    view["film"] = [
        {
            "caption": caption,
            "picture": None if other is None else _tile(around(other)[0], grey_range),
        }
        for caption, other in film
    ]
    view["caption"] = source.caption(name)
    view["field"] = None
    if source.has_fields:
        small = pictures.resize(planes[0].astype(np.float32), _FIELD_PX)
        picture = pictures.data_uri(pictures.stretch(small, gamma=_FIELD_GAMMA), "jpeg")
        view["field"] = {"picture": picture, "width": width, "height": height, "box": side_px}
    return view


def _close_ups(planes: np.ndarray, mask: np.ndarray | None) -> dict[str, Any]:
    large = pictures.resize(pictures.stretch(planes[0], _grey_range(planes[0])), _CLOSE_UP_PX)
    outlined = large if mask is None else pictures.outline(large, mask, [_OUTLINE_COLOUR])
    return {
        "plain": pictures.data_uri(large, "jpeg"),
        "outlined": pictures.data_uri(outlined, "jpeg"),
        "channels": [_tile(plane, _grey_range(plane)) for plane in planes]
        if planes[1:].size
        else [],
    }


def _tile(plane: np.ndarray, grey_range: tuple[float, float]) -> str:
    return pictures.data_uri(pictures.resize(pictures.stretch(plane, grey_range), _TILE_PX), "jpeg")


def _grey_range(plane: np.ndarray) -> tuple[float, float]:
    """White comes from the middle, so that a dim cell can be read beside a bright one."""
    low, _ = pictures.display_range(plane)
    margin = len(plane) // 3
    _, high = pictures.display_range(plane[margin:-margin, margin:-margin])
    return low, (low + (high - low) / _CELL_WHITE_SHARE if high > low else low + 1)


def _own_mask(masks: np.ndarray, place: Place, side_px: int) -> np.ndarray | None:
    """The object nearest to the place, in the square that `cut_vignettes` cuts around it."""
    left, top = (int(np.floor(centre - side_px / 2 + 1)) for centre in place[1:])
    square = pictures.crop(masks, left + side_px // 2, top + side_px // 2, side_px)
    rows, columns = np.nonzero(square)
    if not len(rows):
        return None
    nearest = np.hypot(left + columns - place.x_px, top + rows - place.y_px).argmin()
    return square == square[rows[nearest], columns[nearest]]
