import numpy as np
import pytest

from cellcue_trainer.teaching.odds import Outcome, fit_odds


def ranking(event_count, marked_count, random):
    """Events outscore 3,000 lookalikes, with some overlap."""
    scores = np.r_[random.normal(4.5, 1, event_count), random.normal(0, 1, 3000)]
    outcomes = np.zeros(len(scores), int)
    outcomes[:marked_count] = Outcome.MARKED
    order = np.argsort(-scores)
    return outcomes[order], order < event_count


@pytest.mark.parametrize(("event_count", "marked_count"), [(60, 55), (200, 25), (1000, 25)])
def test_the_share_of_hidden_marks_gives_the_number_of_events(event_count, marked_count):
    random = np.random.default_rng(0)
    odds = fit_odds([ranking(event_count, marked_count, random)[0] for _ in "ab"], marked_count)
    assert odds.event_count == pytest.approx(event_count, rel=0.2)
    assert odds.best_count(known_count=0) == pytest.approx(event_count, rel=0.2)


def test_answers_find_the_boundary_when_marks_are_too_few_to():
    outcomes, is_real = ranking(300, 2, np.random.default_rng(1))
    asked = np.arange(5, 700, 8)
    outcomes[asked] = np.where(is_real[asked], Outcome.YES, Outcome.NO)
    assert (fit_odds([outcomes], 2).chances > 0.5).sum() == pytest.approx(300, rel=0.15)


def test_no_candidates_are_no_fault():
    assert np.isfinite(fit_odds([np.zeros(0, int)] * 2, 3).chances).all()
