"""Made-up cells that a few seconds of training can tell apart."""

import numpy as np
import tifffile

from cellcue_trainer.data.cells import LabelledCells

# Half length and half width, in pixels.
SHAPES = {"interphase": (13, 11), "metaphase": (13, 4), "speck": (5, 5)}


def draw(label, random, side=64):
    length, width = SHAPES[label] * random.uniform(0.9, 1.1, 2)
    y, x = np.mgrid[:side, :side] - (side - 1) / 2
    turned = (x + 1j * y) * np.exp(2j * np.pi * random.random())
    body = np.exp(-(np.hypot(turned.real / length, turned.imag / width) ** 6))
    return random.normal(200 + random.uniform(400, 900) * body, 20).astype(np.uint16)


def shape_cells(count=12, seed=0, classes=tuple(SHAPES)):
    random = np.random.default_rng(seed)
    labels = [label for label in classes for _ in range(count)]
    return LabelledCells(
        np.array([[draw(label, random)] for label in labels], np.float32),
        labels,
        [f"movie {index % 4}" for index in range(len(labels))],
        [f"{label}/{index}.tif" for index, label in enumerate(labels)],
        diameter_px=24,
    )


def write_folder(folder, count=12, sides=(64,)):
    random = np.random.default_rng(0)
    for label in SHAPES:
        (folder / label).mkdir(parents=True)
        for index in range(count):
            image = draw(label, random, sides[index % len(sides)])
            tifffile.imwrite(folder / label / f"{index}.tif", image)
    return folder
