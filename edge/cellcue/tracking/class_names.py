"""What a bundle's class names tell about the cell cycle. A bundle need not use any of them."""

import functools

import numpy as np

BEFORE_ANAPHASE = ("prophase", "metaphase", "misaligned")
MITOTIC = (*BEFORE_ANAPHASE, "anaphase", "telophase", "mitot", "mitosis")
DYING = ("apopto", "dead", "death", "dying")


@functools.lru_cache(maxsize=64)
def named(classes: tuple[str, ...], words: tuple[str, ...]) -> np.ndarray:
    """Which of `classes` have one of `words` in their name."""
    return np.array([any(word in name.lower() for word in words) for name in classes])
