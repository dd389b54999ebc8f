"""The page that shows how a tuned segmenter does on the held-out images."""

from pathlib import Path
from typing import Any

import numpy as np

from cellcue.pages import pictures
from cellcue.pages.environment import write_page
from cellcue.scoring.detection import matched_masks
from cellcue.vision.given import mask_diameter_px
from cellcue_trainer.segmenting.tuning import Outcome, Tuning, total

_COLOURS = {"matched": "#56b4e9", "missed": "#e3cf1f", "matches no mask": "#e8402a"}
_MOST_SHOWN = 8
_PICTURE_PX = 560
_SHOWN_DIAMETERS = 18


def write_report(tuning: Tuning, name: str, path: Path) -> None:
    worst_first = sorted(
        zip(tuning.before, tuning.after, strict=True), key=lambda both: both[1].counts.f1
    )
    write_page(
        path,
        "cellcue_trainer.segmenting",
        "segmenter.html",
        name=name,
        validation=tuning.validation,
        before=total(tuning.before),
        after=total(tuning.after),
        colours=_COLOURS,
        images=(_comparison(*both) for both in worst_first[:_MOST_SHOWN]),
    )


def _comparison(before: Outcome, after: Outcome) -> dict[str, Any]:
    name, _, labels = after.pair
    diameter_px = mask_diameter_px(labels) or 0
    side_px = round(_SHOWN_DIAMETERS * diameter_px)
    # Nuclei in a large image would be too small to judge, so the part around one error is shown.
    wrong = ~np.isin(labels, [0, *matched_masks(labels, after.masks)[0]])
    places = np.argwhere(wrong if wrong.any() else labels > 0)
    corner = np.clip(
        places[len(places) // 2] - side_px // 2, 0, np.maximum(np.array(labels.shape) - side_px, 0)
    )
    window = tuple(slice(start, start + side_px) for start in corner)
    views = [
        {"title": title, "outcome": outcome, "picture": _picture(outcome, window)}
        for title, outcome in (("Shipped", before), ("Tuned", after))
    ]
    return {
        "name": name,
        "diameter_px": diameter_px,
        "is_part": labels[window].size < labels.size,
        "views": views,
    }


def _picture(outcome: Outcome, window: tuple[slice, ...]) -> str:
    (_, plane, labels), masks = outcome.pair, outcome.masks
    true, found = matched_masks(labels, masks)
    matched, missed, unmatched = _COLOURS.values()
    picture = pictures.resize(pictures.stretch(plane[window], gamma=0.7), _PICTURE_PX)
    left_out = np.where(np.isin(labels[window], true), 0, labels[window])
    picture = pictures.outline(picture, left_out, [missed] * int(labels.max()))
    colours = np.where(np.isin(np.arange(1, masks.max() + 1), found), matched, unmatched).tolist()
    return pictures.data_uri(pictures.outline(picture, masks[window], colours), "jpeg")
