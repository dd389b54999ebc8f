"""How many of a network's best candidates are real events, when only some events are marked.

Marks that were hidden from a network are a fair sample of the events that it was not told of.
Among its best candidates, nearly all of which are real, their share is therefore the share of
all events that are marked, and it thins out with rank as real events do (Elkan and Noto, KDD
2008). Answers, which say yes or no of one candidate, tell of the same curve directly.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

_BEST_CHANCE = 0.97
_MARKED_SHARES = np.geomspace(0.004, 0.97, 48)
_HALF_RANKS = 48
_STEEPNESSES = np.array([2.5, 3.5, 5.0, 7.0, 10.0])
_RANK_BINS = 80


class Outcome(IntEnum):
    """What was known of a candidate, and hidden from the network."""

    UNKNOWN = 0
    MARKED = 1
    YES = 2
    NO = 3


@dataclass(frozen=True)
class Odds:
    """`chances[k]` is the probability that the candidate of rank `k` is real.

    `event_count` is how many events the network was not told of, found or not.
    """

    chances: np.ndarray
    event_count: float

    def best_count(self, known_count: int) -> int:
        """How many candidates to accept for the best F1, beside events that are known."""
        hits = known_count + np.cumsum(np.r_[0, self.chances])
        return int(np.argmax(hits / (2 * known_count + np.arange(len(hits)) + self.event_count)))


def fit_odds(rankings: list[np.ndarray], hidden_count: float) -> Odds:
    """From each network's `Outcome`s, best first, and the marks hidden from a typical one.

    The curves of a grid are averaged by their likelihood, which is steadier than the best alone.
    """
    length = max(2, *map(len, rankings))
    edges = np.unique(np.geomspace(1, length + 1, _RANK_BINS).round())
    counts = np.zeros((len(Outcome), len(edges) - 1))
    for outcomes in rankings:
        for outcome in Outcome:
            counts[outcome] += np.histogram(np.flatnonzero(outcomes == outcome) + 1.5, edges)[0]
    ranks = (edges[:-1] + edges[1:] - 1) / 2
    half_ranks = np.geomspace(1, length, _HALF_RANKS)[:, None, None]
    real = _BEST_CHANCE / (1 + (ranks / half_ranks) ** _STEEPNESSES[:, None]) + 1e-4
    marked = _MARKED_SHARES[:, None, None, None] * real
    chances = (1 - marked, marked, real - marked, 1 - real)
    fits = sum(np.log(chance) @ count for chance, count in zip(chances, counts, strict=True))
    weights = np.exp(fits - np.max(fits))
    weights /= weights.sum()
    curve = np.einsum("hs,hsr->r", weights.sum(axis=0), real)
    marked_share = np.exp(weights.sum(axis=(1, 2)) @ np.log(_MARKED_SHARES))
    by_rank = np.interp(np.arange(length) + 1, ranks, curve)
    return Odds(by_rank, max(hidden_count / marked_share, by_rank.sum()))
