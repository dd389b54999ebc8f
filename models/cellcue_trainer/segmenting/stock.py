"""Gathering examples and sprites for a training."""

from collections.abc import Mapping, Sequence

import numpy as np

from cellcue_trainer.segmenting.examples import Example, simulated_examples
from cellcue_trainer.segmenting.patches import Stock
from cellcue_trainer.segmenting.scenes import Cast
from cellcue_trainer.segmenting.sprites import drawn_chromosomes, drawn_family, free_nuclei

_SIMULATED_SHARE = 0.1  # Of the examples: these keep every stage of mitosis in view.
_LEAST_FAMILY = 4


def gather(
    kinds: Mapping[str, Sequence[Example]],
    example_share: float,
    variety: int,
    random: np.random.Generator,
    cut: Cast | None = None,
) -> Stock:
    """`kinds` of real examples and any sprites already `cut`, with `variety` of each made-up thing.

    A kind counts by the square root of its nuclei, so that one large experiment does not prevail.
    """
    cut = cut or Cast([], [], [])
    examples: list[Example] = []
    chances, families = [], list(cut.families)
    for kind in kinds.values():
        counts = np.array([len(np.unique(example.labels[::2, ::2])) for example in kind])
        examples += kind
        chances.append(np.sqrt(counts.sum()) * counts**0.7 / (counts**0.7).sum())
        found = [f for example in kind if len(f := free_nuclei(example, 20)) >= _LEAST_FAMILY]
        families += [found[i] for i in random.permutation(len(found))[: variety // 3]]
    real = np.concatenate(chances)
    examples += simulated_examples(variety // 2, random)
    simulated = np.full(variety // 2, _SIMULATED_SHARE / (variety // 2))
    families += [drawn_family(random) for _ in range(variety)]

    def drawn(lengths: tuple[float, float], widths: tuple[float, float]) -> list[np.ndarray]:
        sizes = zip(
            random.uniform(*lengths, variety // 3),
            random.uniform(*widths, variety // 3),
            strict=True,
        )
        return [drawn_chromosomes(random, length, width) for length, width in sizes]

    cast = Cast(
        families,
        [*cut.figures, *drawn((0.8, 1.25), (0.3, 0.9))],
        [*cut.sisters, *drawn((0.5, 0.9), (0.15, 0.4))],
    )
    shares = np.append((1 - _SIMULATED_SHARE) * real / real.sum(), simulated)
    return Stock(examples, shares, cast, example_share)
