"""What an evaluation compares, and how much work it puts into each figure."""

from dataclasses import dataclass
from enum import StrEnum

TREES = 300
MOST_PER_CLASS = 100


class Method(StrEnum):
    FISHER_ALL = "fisher-all"
    FISHER = "fisher"
    FOREST_ALL = "forest-all"
    FOREST = "forest"
    FOREST_12 = "forest-12"
    MLP = "mlp"
    CNN = "cnn"
    CNN_DROP = "cnn-drop"


DESCRIPTIONS = {
    Method.FISHER_ALL: "Fisher's discriminant, pruned from all groups",
    Method.FISHER: "Fisher's discriminant, pruned from the fast groups",
    Method.FOREST_ALL: "Random forest, eliminating from all groups",
    Method.FOREST: "Random forest, eliminating from the fast groups",
    Method.FOREST_12: "Random forest on the paper's 12 groups, with no selection",
    Method.MLP: "64-unit network on the forest's ranking of the fast groups",
    Method.CNN: "Random forest on a CNN's pseudo-features, pruned",
    Method.CNN_DROP: "The same without the 100 best pseudo-features",
}


@dataclass(frozen=True)
class Protocol:
    """The defaults are the paper's.

    A class gives a bootstrap as many cells as the smallest class has, but at most `per_class`.
    An elimination step drops `drop_share` of the groups, and at least one. Groups that take more
    than `slow_us` are censored; None scales the paper's threshold.
    """

    methods: tuple[Method, ...] = tuple(Method)
    bootstraps: int = 10
    folds: int = 5
    per_class: int = MOST_PER_CLASS
    trees: int = TREES
    drop_share: float = 0.0
    cnn_steps: int = 80
    slow_us: float | None = None
    seed: int = 0


QUICK = Protocol(bootstraps=1, folds=3, per_class=20, trees=40, drop_share=0.3, cnn_steps=30)
