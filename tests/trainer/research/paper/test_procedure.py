import numpy as np
import pytest
from sklearn.feature_selection import f_classif
from sklearn.metrics import roc_auc_score

from cellcue.compute.pool import thread_limit
from cellcue.errors import CellcueError
from cellcue.features import PAPER_GROUPS, WNDCHARM_GROUPS
from cellcue.features.costs import load_costs
from cellcue_trainer.data.folds import balanced_accuracy
from cellcue_trainer.fitting.prices import REFERENCE_COSTS
from cellcue_trainer.fitting.ranking.forest import Forester
from cellcue_trainer.fitting.ranking.preset import choose_paper_groups, fast_groups
from cellcue_trainer.fitting.ranking.pruning import Step, fewest_near_best, mean_auc
from cellcue_trainer.fitting.ranking.sample import Sample, balanced_rows
from cellcue_trainer.fitting.ranking.settings import Method, Protocol
from cellcue_trainer.research.paper.comparison import Comparison
from cellcue_trainer.research.paper.fisher import fisher_curve, fisher_scores


def four_classes(count=120, noise_groups=3, signal=5.0, size=3, seed=0):
    """The groups `odd` and `high` each tell one bit of the class. The others are noise."""
    random, targets = np.random.default_rng(seed), np.arange(count) % 4
    bits = {f"noise {k}": 0 * targets for k in range(noise_groups)}
    bits |= {"odd": targets % 2, "high": targets // 2}
    blocks = {
        name: random.normal(size=(count, size)) + signal * bit[:, None]
        for name, bit in bits.items()
    }
    return Sample(blocks, targets, np.arange(count) // 4, 4)


def trial_of(sample, **settings):
    groups = tuple(sample.blocks)
    return Comparison(sample, np.empty(0), groups, groups, Protocol(**settings), seed=0)


def test_mean_auc_agrees_with_scikit_learn_despite_ties():
    random = np.random.default_rng(0)
    targets, votes = random.integers(3, size=80), random.integers(1, 4, (80, 3))
    scores = votes / votes.sum(axis=1, keepdims=True)
    expected = roc_auc_score(targets, scores, multi_class="ovr")
    assert mean_auc(targets, scores) == pytest.approx(expected)


def test_the_choice_is_the_smallest_within_the_tolerance_of_the_best():
    targets = np.arange(2000) % 2

    def step(size, auc):
        seen = np.where(np.arange(2000) < round(2000 * (1 - auc)), 1 - targets, targets)
        return Step(size, np.eye(2)[seen])

    curve = [step(5, 0.95), step(4, 0.97), step(3, 0.9), step(2, 0.966), step(1, 0.964)]
    assert fewest_near_best(curve, targets).size == 2


def test_fisher_scores_are_proportional_to_the_f_statistic_on_balanced_classes():
    sample = four_classes()
    per_class = len(sample) // 4
    for name, score in fisher_scores(sample, list(sample.blocks)).items():
        f_values, _ = f_classif(sample.blocks[name], sample.targets)
        assert score == pytest.approx(f_values.mean() * 3 / 4 / (per_class - 1), rel=1e-4)


def test_the_discriminant_gets_fewer_features_than_training_cells():
    sample = four_classes(count=60, noise_groups=6, size=10)
    splits = sample.splits(5, 0)
    assert [step.size for step in fisher_curve(sample, list(sample.blocks), splits)] == [4, 3, 2, 1]


def test_out_of_bag_results_agree_with_predicting_shuffled_cells_tree_by_tree():
    sample = four_classes(signal=1.5)
    cells, targets = sample.matrix(sample.blocks), sample.targets
    forest = Forester(0, trees=10).grow(cells, targets, 4)
    votes, importance = np.zeros((len(cells), 4)), np.zeros(cells.shape[1])
    for tree, unseen in forest.trees:
        votes[unseen] += tree.predict(cells[unseen])
        for column in range(cells.shape[1]):
            shuffled = cells[unseen]
            shuffled[:, column] = np.roll(shuffled[:, column], 1)
            for rows, sign in ((cells[unseen], 1), (shuffled, -1)):
                importance[column] += sign * np.mean(
                    tree.predict(rows).argmax(1) == targets[unseen]
                )
    scores, found = forest.out_of_bag()
    assert found == pytest.approx(importance / 10)
    assert scores * votes.sum(axis=1, keepdims=True) == pytest.approx(votes)


def test_a_class_that_a_forest_never_saw_scores_zero():
    sample = four_classes()
    known = sample.take(np.flatnonzero(sample.targets != 1))
    scores = Forester(0, 10)(
        known.matrix(["odd", "high"]), known.targets, known.matrix(["odd", "high"]), 4
    )
    assert not scores[:, 1].any()
    np.testing.assert_array_equal(scores.argmax(axis=1), known.targets)


@pytest.mark.parametrize("method", [Method.FISHER, Method.FOREST, Method.MLP])
def test_pruning_keeps_the_two_groups_that_matter(method):
    sample = four_classes(noise_groups=2)
    outcome = trial_of(sample, trees=20, folds=3).run(method)
    assert set(outcome.chosen.groups) == {"odd", "high"}
    assert balanced_accuracy(sample.targets, outcome.nested.argmax(axis=1)) > 0.95


@pytest.mark.parametrize("method", [Method.FISHER, Method.FOREST])
def test_on_pure_noise_only_the_nested_score_stays_at_chance(method):
    published, nested = [], []
    for seed in range(4):
        sample = four_classes(count=60, noise_groups=100, signal=0, size=1, seed=seed)
        outcome = trial_of(sample, trees=15, folds=3, drop_share=0.5).run(method)
        published.append(mean_auc(sample.targets, outcome.chosen.scores))
        nested.append(mean_auc(sample.targets, outcome.nested))
    assert np.mean(published) > 0.62
    assert np.mean(nested) == pytest.approx(0.5, abs=0.07)


def test_an_elimination_is_the_same_on_any_number_of_threads():
    sample, curves = four_classes(signal=1), []
    for threads in (1, 2):
        with thread_limit(threads):
            curves.append(
                Forester(3, 10).eliminate(sample, list(sample.blocks), sample.splits(3, 0))
            )
    for one, other in zip(*curves, strict=True):
        np.testing.assert_array_equal(one.scores, other.scores)


def test_a_bootstrap_is_balanced_without_repeats_and_can_be_split():
    targets, families = np.repeat([0, 1], [500, 30]), np.zeros(530, int)
    families[[7, 8]], families[500:] = [1, 2], np.arange(30)
    first, second = (
        balanced_rows(targets, families, 10, np.random.default_rng(seed)) for seed in (0, 1)
    )
    assert np.bincount(targets[np.unique(first)]).tolist() == [10, 10]
    assert {7, 8} <= set(first)
    assert set(first) != set(second)


def test_censoring_takes_the_papers_slow_groups_and_leaves_its_twelve():
    costs = load_costs(REFERENCE_COSTS)
    fast = set(fast_groups(WNDCHARM_GROUPS, costs))
    assert fast >= set(PAPER_GROUPS)
    assert not fast & {"Gabor Textures ()", "Haralick Textures (Wavelet ())"}


def test_the_preset_does_without_a_slow_group_however_good():
    sample = four_classes(noise_groups=1)
    names = ("Edge Features ()", "Tamura Textures ()", "Tamura Textures () @1")
    blocks = dict(zip(names, sample.blocks.values(), strict=True))
    blocks["Gabor Textures ()"] = sample.targets[:, None]
    assert choose_paper_groups(blocks, sample.targets, load_costs(REFERENCE_COSTS), 0) == names[1:]


def test_costs_that_lack_a_group_are_refused():
    costs = load_costs(REFERENCE_COSTS)
    del costs.group_us["Gabor Textures ()"]
    with pytest.raises(CellcueError, match="no entry for 'Gabor"):
        fast_groups(WNDCHARM_GROUPS, costs)
