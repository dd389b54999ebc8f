"""The space in which cells are compared. It is learnt from the pool, with no labels."""

from typing import NamedTuple

import numpy as np

DIMENSIONS = 96
_SAMPLE_SIZE = 5000
_CLIP_DEVIATIONS = 4.0
# Components that hold more than this share of the variance are damped; the rest keep their size.
_DAMPING_SHARE = 0.08
# Points are drawn towards a sphere, so that a few wild cells cannot dominate a covariance.
_SQUASH_OFFSET = 0.5
_SQUASHED_RADIUS = 1.26
_CHUNK = 4096


class Space(NamedTuple):
    """Standardises features and takes their leading principal components."""

    mean: np.ndarray
    gain: np.ndarray
    projection: np.ndarray

    def standardise(self, features: np.ndarray) -> np.ndarray:
        standard = (features.astype(np.float32) - self.mean) * self.gain
        return standard.clip(-_CLIP_DEVIATIONS, _CLIP_DEVIATIONS, out=standard)

    def embed(self, features: np.ndarray) -> np.ndarray:
        """`(N, F)` features as float32 points. The pool's lie about 1 from the origin."""
        points = np.vstack([self.standardise(part) @ self.projection for part in chunks(features)])
        squares = np.einsum("ij,ij->i", points, points)[:, np.newaxis]
        points *= _SQUASHED_RADIUS / np.sqrt(squares + _SQUASH_OFFSET)
        return points


def fit_space(pool_features: np.ndarray) -> Space:
    sample = even_sample(pool_features, _SAMPLE_SIZE).astype(np.float64)
    spread = sample.std(axis=0)
    gain = 1 / np.where(spread > 1e-9, spread, np.inf)
    scaling = Space(sample.mean(axis=0).astype(np.float32), gain.astype(np.float32), np.empty(0))
    standard = scaling.standardise(sample)
    variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    damping = _DAMPING_SHARE * max(variances.sum(), 1)
    projection = (axes / np.sqrt(variances + damping))[:, ::-1][:, :DIMENSIONS]
    projection = np.ascontiguousarray(projection / radius(standard @ projection))
    return scaling._replace(projection=projection)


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
