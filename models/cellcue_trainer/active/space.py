"""The space in which cells are compared. It is learnt from the pool, with no labels."""

import numpy as np

DIMENSIONS = 96
_SAMPLE_SIZE = 5000
_CLIP_DEVIATIONS = 4.0
# Components that hold more than this share of the variance are damped; the rest keep their size.
_DAMPING_SHARE = 0.08
_CHUNK = 4096


class Space:
    """Standardises features and takes their leading principal components."""

    def __init__(self, pool_features: np.ndarray) -> None:
        sample = even_sample(pool_features, _SAMPLE_SIZE).astype(np.float64)
        self._mean = sample.mean(axis=0).astype(np.float32)
        spread = sample.std(axis=0)
        self._gain = (1 / np.where(spread > 1e-9, spread, np.inf)).astype(np.float32)
        standard = self.standardise(sample)
        variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
        damping = _DAMPING_SHARE * max(variances.sum(), 1)
        projection = (axes / np.sqrt(variances + damping))[:, ::-1][:, :DIMENSIONS]
        self._projection = np.ascontiguousarray(projection / radius(standard @ projection))

    def standardise(self, features: np.ndarray) -> np.ndarray:
        standard = (features.astype(np.float32) - self._mean) * self._gain
        return standard.clip(-_CLIP_DEVIATIONS, _CLIP_DEVIATIONS, out=standard)

    def embed(self, features: np.ndarray) -> np.ndarray:
        """`(N, F)` features as float32 points. The pool's lie about 1 from the origin."""
        return np.vstack([self.standardise(part) @ self._projection for part in chunks(features)])


def chunks(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(_CHUNK, len(rows), _CHUNK))


def even_sample(rows: np.ndarray, size: int) -> np.ndarray:
    """At most `size` of the rows, and the same ones every time."""
    if len(rows) <= size:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), size, replace=False))]


def radius(points: np.ndarray) -> float:
    """The root mean square distance from the origin, or 1 if all points lie on it."""
    return float(np.sqrt(np.einsum("ij,ij->", points, points) / len(points))) or 1.0


def squared_distances(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    squares = rows @ (-2 * columns.T)
    squares += np.einsum("ij,ij->i", rows, rows)[:, np.newaxis]
    squares += np.einsum("ij,ij->i", columns, columns)
    return np.maximum(squares, 0, out=squares)


def nearest_squared_distance(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """From each point to the nearest of `others`; infinite if there are none."""
    return np.concatenate(
        [squared_distances(part, others).min(axis=1, initial=np.inf) for part in chunks(points)]
    )
