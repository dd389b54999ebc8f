"""One network a fold: each gives honest scores for its held-out cells, then joins the bundle."""

import threading
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cellcue.bundle.upright import upright_views
from cellcue.compute.pool import run_in_chunks
from cellcue_trainer.fitting.learned.augment import varied_batches
from cellcue_trainer.fitting.learned.graphs import first_network
from cellcue_trainer.fitting.learned.network import Network, fit_network, new_network
from cellcue_trainer.fitting.learned.soft_labels import smoothed_labels, soft_loss
from cellcue_trainer.settings import TrainingSettings

_FEWEST_STEPS, _MOST_STEPS = 450, 4000
_STEPS_A_LABEL = 1.2
_FINISHING_RATE = 0.5
# A further channel starts weak, so that it does not upset what the first has learnt.
_NEW_CHANNEL_GAIN = 0.3


class Committee:
    """Trains on normalised `(N, C, S, S)` vignettes. `advance` hears of each step's share.

    Every network learns from the `extra` cells, which come last and are not scored.
    """

    def __init__(
        self,
        vignettes: np.ndarray,
        targets: np.ndarray,
        extra: np.ndarray,
        field_shares: Sequence[float],
        settings: TrainingSettings,
    ) -> None:
        self._extra, self._labels = extra, smoothed_labels(field_shares)
        self._vignettes, self._targets, self._settings = vignettes, targets, settings
        usual_steps = _STEPS_A_LABEL * len(targets)
        self._steps = settings.steps or int(np.clip(usual_steps, _FEWEST_STEPS, _MOST_STEPS))
        self._networks: list[Network] = []

    def held_out_scores(self, folds: np.ndarray, advance: Callable[[float], None]) -> np.ndarray:
        """`(N, classes)` scores, each from the network that was trained without its fold."""
        fold_count = folds.max() + 1
        self._networks = [self._untrained(fold) for fold in range(fold_count)]
        extra_rows = np.flatnonzero(self._extra)
        rows = [np.append(np.flatnonzero(folds != fold), extra_rows) for fold in range(fold_count)]
        self._fit_each(rows, self._steps, 1.0, advance)
        scores = np.empty((len(folds), self._targets.max() + 1))
        for fold, network in enumerate(self._networks):
            held_out = np.flatnonzero(folds == fold)
            scores[held_out] = network.scores(upright_views(self._vignettes[held_out]))
        return scores

    def finish(self, count: int, advance: Callable[[float], None]) -> list[Network]:
        """The first `count` networks, after they have gone on to learn from every cell."""
        every_row = np.arange(len(self._targets))
        self._fit_each([every_row] * count, -(-self._steps // count), _FINISHING_RATE, advance)
        return self._networks[:count]

    def _fit_each(
        self, rows: list[np.ndarray], steps: int, rate: float, advance: Callable[[float], None]
    ) -> None:
        interrupted = threading.Event()

        def batches(index: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            random = np.random.default_rng([self._settings.seed, index, len(rows[index])])
            cells = (self._vignettes, self._targets, rows[index])
            variation = self._settings.variation
            for views, targets in varied_batches(*cells, variation, random, self._extra):
                if interrupted.is_set():
                    return
                advance(1 / (steps * len(rows)))
                yield views, self._labels[targets]

        def fit(index: int, _: int) -> None:
            try:
                network = fit_network(self._networks[index], batches(index), steps, rate, soft_loss)
            except KeyboardInterrupt:  # It reaches one thread, which then waits for the others.
                interrupted.set()
                raise
            self._networks[index] = network

        run_in_chunks(fit, len(rows), 1)

    def _untrained(self, index: int) -> Network:
        random = np.random.default_rng([self._settings.seed, index])
        network = new_network(self._vignettes.shape[1], self._targets.max() + 1, random)
        if self._settings.start_from is None:
            return network
        trained = first_network(self._settings.start_from).weights
        side, width = network.layers[0].kernel_px, network.layers[0].width
        first = _NEW_CHANNEL_GAIN * network.weights.kernels[0].reshape(side**2, -1, width)
        first[:, 0] = trained.kernels[0].reshape(side**2, -1, width)[:, 0]
        kernels = (first.reshape(-1, width), *trained.kernels[1:])
        weights = network.weights._replace(kernels=kernels, shifts=trained.shifts)
        return network._replace(weights=weights)
