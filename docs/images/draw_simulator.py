"""Draw simulator.png: the pipeline's classes and one trigger, on three simulated frames."""

from pathlib import Path

import cv2
import numpy as np

from cellcue.bundle import load_bundle
from cellcue.pages import pictures
from cellcue.pages.palette import class_colours, rgb
from cellcue.pipeline import Pipeline
from cellcue.sim import Specimen

SIDE_PX = 150
PANEL_PX = 300
MINUTES_FROM_TRIGGER = (-6, 0, 6)
GREY_RANGE = (310, 4200)
GREY_STEP = 8  # Fewer greys make a far smaller file.
WHITE = (255, 255, 255)


def write(picture, text, x, y, colour=WHITE):
    """Returns the x at which the text ends."""
    font = (cv2.FONT_HERSHEY_SIMPLEX, 0.5)
    cv2.putText(picture, text, (x, y), *font, colour, 1, cv2.LINE_AA)
    return x + cv2.getTextSize(text, *font, 1)[0][0]


def main():
    specimen = Specimen(4, (400, 400), 70, dividing_share=0.15, dividing_within_s=3600)
    bundle = load_bundle()
    pipeline, colours = Pipeline(bundle), class_colours(bundle.classes)
    frames = list(specimen.frames(60))
    results = [pipeline.process(frame, masks=True) for frame in frames]
    trigger = min(
        (trigger for result in results[6:-6] for trigger in result.triggers),
        key=lambda trigger: np.hypot(trigger.x_px - 200, trigger.y_px - 200),
    )
    place = (trigger.x_px, trigger.y_px, SIDE_PX)
    panels, seen = [], set()
    for minutes in MINUTES_FROM_TRIGGER:
        frame, result = frames[trigger.seq + minutes], results[trigger.seq + minutes]
        grey = pictures.stretch(pictures.crop(frame.pixels, *place), GREY_RANGE, gamma=0.7)
        masks = pictures.crop(result.masks, *place)
        labels = result.cell_columns()["label"]
        seen |= {labels[mask - 1] for mask in np.unique(masks[masks > 0])}
        inks = [colours[label] for label in labels]
        panel = pictures.outline(
            pictures.resize(grey, PANEL_PX) // GREY_STEP * GREY_STEP, masks, inks
        )
        if minutes == 0:
            cv2.circle(panel, (PANEL_PX // 2, PANEL_PX // 2), 36, WHITE, 2, cv2.LINE_AA)
        caption = np.zeros((28, PANEL_PX, 3), np.uint8)
        write(caption, f"{minutes:+d} min" if minutes else f"trigger: {trigger.rule}", 8, 19)
        panels.append(np.vstack([caption, panel]))
    row = pictures.strip(panels)
    legend = np.zeros((28, row.shape[1], 3), np.uint8)
    x = 8
    for name in sorted(seen):
        x = write(legend, name, x, 19, rgb(colours[name])) + 18
    picture = cv2.cvtColor(np.vstack([row, legend]), cv2.COLOR_RGB2BGR)
    cv2.imwrite(
        Path(__file__).with_name("simulator.png"), picture, [cv2.IMWRITE_PNG_COMPRESSION, 9]
    )


if __name__ == "__main__":
    main()
