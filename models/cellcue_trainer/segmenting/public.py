"""The public data that the shipped segmenter learns from."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cellcue.vision.vignette_files import read_image
from cellcue_trainer.segmenting.scenes import Cast
from cellcue_trainer.segmenting.sprites import central_sprite

HELD_OUT = (
    "bbbc039-odd",
    *(f"dsb2018-{size}" for size in ("256x320", "260x347", "360x360", "512x640", "1040x1388")),
)
_MITOCHECK_ZOOM = 1.1  # Its nuclei are about 22 px wide.
_FAMILY_SIZE = 25


def public_images(data: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each image's kind, pixels and masks. In `dsb2018`, an image's size tells its microscope.

    The fields of `bbbc039` are two kinds, so that half of them can be held out.
    """
    for name in ("bbbc039", "dsb2018"):
        for index, path in enumerate(sorted((data / "nuclei" / name / "images").iterdir())):
            plane, labels = (
                read_image(path)[0],
                read_image(path.parents[1] / "masks" / path.name)[0],
            )
            kind = ("even", "odd")[index % 2] if name == "bbbc039" else "{}x{}".format(*plane.shape)
            yield f"{name}-{kind}", plane, labels


def mitocheck_cast(data: Path, random: np.random.Generator) -> Cast:
    def sprites(name: str, most: int) -> list[np.ndarray]:
        paths = sorted((data / "vignettes/mitocheck" / name).iterdir())
        crops = (read_image(paths[index])[0] for index in random.permutation(len(paths))[:most])
        scattered = name in ("prometaphase", "apoptosis")
        solidity = 0.88 if name == "polylobed" else 0.93
        found = (central_sprite(crop, _MITOCHECK_ZOOM, scattered, solidity) for crop in crops)
        return [sprite for sprite in found if sprite is not None]

    resting = [*sprites("interphase", 330), *sprites("elongated", 80), *sprites("polylobed", 250)]
    order = random.permutation(len(resting))
    families = [
        [resting[i] for i in order[start :: len(order) // _FAMILY_SIZE]]
        for start in range(len(order) // _FAMILY_SIZE)
    ]
    plates = sprites("metaphase", 60)
    figures = [*plates * 3, *sprites("prometaphase", 160), *sprites("apoptosis", 60)]
    return Cast(families * 4, figures, sprites("anaphase", 70) * 4)
