"""Teaching from positive and unlabelled examples.

Two trial networks each learn without half of the labels. Where the hidden labels fall among
their candidates tells which of the other candidates are real. The final network learns from all
labels and from those candidates, and its threshold lets as many events through as are likely.
"""

import copy
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cellcue.compute.pool import run_in_chunks
from cellcue_trainer.fitting.learned.network import Network
from cellcue_trainer.teaching.footage import Footage, near_pairs, one_an_event
from cellcue_trainer.teaching.odds import Odds, Outcome, fit_odds
from cellcue_trainer.teaching.pupil import HIT_TICKS, Labels, Pupil

FOLD_COUNT = 2
_RATE = 0.2
_ROUNDS_ON_TRUST = 2
# The threshold follows the score of the last likely event, but only in part, as a network is
# surer of the events that it has learnt from. Both were chosen on the movies `phase` and `psc`.
_BASE_THRESHOLD, _OWN_THRESHOLD_SHARE = 0.9, 0.25
_LEAST_THRESHOLD = 0.0


class Trial(NamedTuple):
    """A trial network's `untold` candidates, best first, and the labels `hidden` from it."""

    untold: np.ndarray
    hidden: Labels

    def outcomes(self) -> np.ndarray:
        outcomes = np.full(len(self.untold) + 1, Outcome.UNKNOWN)
        outcomes[first_hits(self.hidden.no, self.untold)] = Outcome.NO
        outcomes[first_hits(self.hidden.yes, self.untold)] = Outcome.YES
        outcomes[first_hits(self.hidden.marks, self.untold)] = Outcome.MARKED
        return outcomes[:-1]


class Teacher:
    """Call `try_round` a few times, with labels that may grow, and then `finish`."""

    def __init__(self, footage: Footage, seed: int) -> None:
        self.footage = footage
        self.round_count = 0
        self._pupils = [Pupil(footage, r) for r in np.random.default_rng(seed).spawn(FOLD_COUNT)]

    def try_round(self, labels: Labels, steps: int) -> None:
        odds = self.odds(labels)

        def study(fold: int, _: int) -> None:
            pupil, told = self._pupils[fold], labels.split(fold, FOLD_COUNT)[0]
            untold = pupil.untold(told)
            chances = odds.chances[: len(untold)]
            if self.round_count < _ROUNDS_ON_TRUST:  # Too early to take its word for an event.
                chances = np.minimum(chances, 0.5)
            pupil.study(pupil.lesson(told, untold, chances), steps, _RATE)

        run_in_chunks(study, FOLD_COUNT, 1)
        self.round_count += 1

    def trials(self, labels: Labels) -> Iterator[Trial]:
        for fold, pupil in enumerate(self._pupils):
            told, hidden = labels.split(fold, FOLD_COUNT)
            yield Trial(pupil.untold(told), hidden)

    def odds(self, labels: Labels) -> Odds:
        rankings = [trial.outcomes() for trial in self.trials(labels)]
        return fit_odds(rankings, len(labels.marks) / FOLD_COUNT)

    def open_candidates(self, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
        """The places of which no label speaks, likeliest first, and the chance of each."""
        odds = self.odds(labels)
        pooled = np.concatenate([pupil.untold(labels) for pupil in self._pupils])
        places = one_an_event(pooled[np.argsort(-pooled[:, 3], kind="stable")])
        chances, rank_sums = np.zeros(len(places)), np.zeros(len(places))
        for untold, _ in self.trials(labels):
            ranks = first_hits(places, untold)
            chances += np.r_[odds.chances[: len(untold)], 0][ranks] / FOLD_COUNT
            rank_sums += np.log1p(ranks)
        order = np.argsort(rank_sums, kind="stable")
        return places[order], chances[order]

    def finish(
        self, labels: Labels, rounds: tuple[int, ...], report: Callable[[int], object]
    ) -> Network:
        """The final network, whose score is 0 at the threshold. `report` hears of steps done."""
        places, chances = self.open_candidates(labels)
        pupil, untold, own_chances = copy.copy(self._pupils[0]), places, chances
        for steps in rounds:
            pupil.study(pupil.lesson(labels, untold, own_chances), steps, _RATE)
            untold = pupil.untold(labels)
            padded = np.r_[chances, np.zeros(len(untold) + 1)]
            own_chances = (padded[first_hits(untold, places)] + padded[: len(untold)]) / 2
            report(steps)
        known_count = len(labels.events) // FOLD_COUNT
        count = known_count + self.odds(labels).best_count(known_count)
        scores = pupil.candidates[:, 3]
        own = scores[count] if count < len(scores) else _LEAST_THRESHOLD
        threshold = _BASE_THRESHOLD + _OWN_THRESHOLD_SHARE * own
        weights = pupil.network.weights
        bias = weights.head_bias - np.array([max(threshold, _LEAST_THRESHOLD), 0, 0], np.float32)
        return pupil.network._replace(weights=weights._replace(head_bias=bias))


def first_hits(events: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The rank of the best candidate that hits each event, or the number of candidates."""
    ranks = np.full(len(events), len(candidates))
    np.minimum.at(ranks, *near_pairs(events, candidates, HIT_TICKS))
    return ranks
