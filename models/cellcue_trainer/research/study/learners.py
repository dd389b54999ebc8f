"""The paper's six learners, from scikit-learn, beside the labelling page's own."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from cellcue_trainer.labelling.active.learner import Classifier, Learner, fit_discriminant

_NEIGHBOURS = 5
_BOOSTING_ROUNDS = 30
_TREES = 100


class _SoftSVC(SVC):
    """Ranks by the softmax of its decision values: Platt scaling fails on a class of one cell."""

    def predict_proba(self, points: np.ndarray) -> np.ndarray:
        values = self.decision_function(points)
        return softmax(values if values.ndim == 2 else np.column_stack([-values, values]), axis=1)


# Each makes its estimator from the number of labels.
_ESTIMATORS: dict[str, Callable[[int], BaseEstimator]] = {
    # A class of one cell has no variance of its own.
    "naive-bayes": lambda _: GaussianNB(var_smoothing=0.1),
    "knn": lambda count: KNeighborsClassifier(min(_NEIGHBOURS, count), weights="distance"),
    "svm": lambda _: _SoftSVC(C=10),
    "logitboost": lambda _: GradientBoostingClassifier(
        n_estimators=_BOOSTING_ROUNDS, learning_rate=0.2, max_depth=1, max_features="sqrt"
    ),
    "mlp": lambda _: MLPClassifier((32,), solver="lbfgs", alpha=1.0, max_iter=40),
    "forest": lambda _: RandomForestClassifier(_TREES),
}
PAPER_LEARNERS = tuple(_ESTIMATORS)
LEARNERS = ("default", *PAPER_LEARNERS)


@dataclass(frozen=True)
class StudyLearner:
    """`is_embedded` says that it takes points of the page's space, not standardised features."""

    fit: Learner
    is_embedded: bool


def make_learner(name: str, seed: int) -> StudyLearner:
    if name == "default":
        return StudyLearner(fit_discriminant, is_embedded=True)
    return StudyLearner(functools.partial(_fit_estimator, name, seed), is_embedded=False)


def _fit_estimator(
    name: str, seed: int, known: np.ndarray, labels: np.ndarray, pool: np.ndarray
) -> Classifier:
    is_learnable = len(np.unique(labels)) > 1 and np.ptp(known, axis=0).any()
    estimator = _ESTIMATORS[name](len(labels)) if is_learnable else DummyClassifier()
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        return estimator.fit(known, labels)
