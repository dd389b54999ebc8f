"""How each kind of readout sums up a well, and is tested against the negative controls."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from cellcue_trainer.assess.hits.scores import MIN_CONTROLS, Readout, robust_z_scores

MIN_MITOSES = 5

# With this many wells, those that are hits barely widen the plate's median absolute deviation.
_WELLS_FOR_PLATE_SPREAD = 12
# How much a median absolute deviation learns from a well, beside a standard deviation.
_MAD_EFFICIENCY = 0.37


def class_readout(
    label: str, fractions: np.ndarray, nuclei: np.ndarray, usable: np.ndarray, negative: np.ndarray
) -> Readout:
    """Fisher's exact test of each well against the pooled controls, its smaller tail doubled."""
    share, count = fractions[negative].mean(), nuclei[negative].mean()
    counting_noise = np.sqrt(max(count * share * (1 - share), 1)) / count
    robust_z = np.where(usable, robust_z_scores(fractions, negative, counting_noise), np.nan)
    sizes = nuclei.round()
    in_class = (fractions * sizes).round()
    together = stats.hypergeom(
        sizes + sizes[negative].sum(), in_class + in_class[negative].sum(), sizes
    )
    p = 2 * np.minimum(together.cdf(in_class), together.sf(in_class - 1))
    control = float(np.median(fractions[negative]))
    return Readout(label, True, fractions, nuclei, control, robust_z, p, np.zeros_like(usable))


def duration_readout(
    label: str, spans: Sequence[np.ndarray], negative: np.ndarray
) -> Readout | None:
    """The Kaplan-Meier median, and a log-rank test. None without enough controls.

    Each well's `spans` are `(N, 2)`: seconds, and whether the true span is longer. So cells
    that are still arrested at the end count, and do not leave the quick ones to speak for a well.
    """
    counts = np.array([len(own) for own in spans])
    usable = counts >= MIN_MITOSES
    if (negative := negative & usable).sum() < MIN_CONTROLS:
        return None
    pooled = np.concatenate([spans[row] for row in np.flatnonzero(negative).tolist()])
    medians, is_bound = np.full(len(spans), np.nan), np.zeros(len(spans), bool)
    p = np.ones(len(spans))
    for row in np.flatnonzero(usable).tolist():
        survival = stats.ecdf(_censored(spans[row])).sf
        past_half = survival.quantiles[survival.probabilities <= 0.5 + 1e-9]
        is_bound[row] = not len(past_half)
        medians[row] = past_half[0] if len(past_half) else spans[row][:, 0].max()
        with np.errstate(invalid="ignore", divide="ignore"):
            p[row] = stats.logrank(_censored(spans[row]), _censored(pooled)).pvalue
    # Spans are whole numbers of frames, so the controls' medians are often equal.
    half_frame_s = min(np.diff(np.unique(np.r_[0, pooled[:, 0].round()])), default=1) / 2
    noise_s = max(pooled[:, 0].std() / np.sqrt(counts[negative].mean()), half_frame_s)
    robust_z = robust_z_scores(medians, negative, noise_s)
    robust_z[is_bound & (robust_z < 0) & ~negative] = np.nan  # A low bound says nothing.
    control = float(np.median(medians[negative]))
    return Readout(label, False, medians, counts, control, robust_z, p, is_bound, is_duration=True)


def measurement_readout(
    label: str, values: np.ndarray, nuclei: np.ndarray, negative: np.ndarray, is_sample: np.ndarray
) -> Readout | None:
    """Student's t of a well against the scatter of the control wells, or of a whole plate.

    Cells of one well share its focus and staining, so they are not independent evidence.
    `values` is NaN for a well that is not scored. None without enough controls.
    """
    usable = np.isfinite(values)
    if (negative := negative & usable).sum() < MIN_CONTROLS:
        return None
    controls, plain = values[negative], values[negative | (is_sample & usable)]
    least_spread = 1e-6 * np.abs(values[usable]).max() or 1.0
    gaps = np.abs(values - controls.mean()) / np.sqrt(1 + 1 / len(controls))
    spread = max(controls.std(ddof=1), least_spread)
    p = 2 * stats.t.sf(gaps / spread, len(controls) - 1)
    if len(plain) >= _WELLS_FOR_PLATE_SPREAD:
        plate_spread = max(stats.median_abs_deviation(plain, scale="normal"), least_spread)
        p = 2 * np.minimum(p, 2 * stats.t.sf(gaps / plate_spread, _MAD_EFFICIENCY * len(plain)))
    robust_z, control = robust_z_scores(values, negative, spread), float(np.median(controls))
    return Readout(label, False, values, nuclei, control, robust_z, p, np.zeros_like(usable))


def _censored(spans: np.ndarray) -> stats.CensoredData:
    return stats.CensoredData.right_censored(spans[:, 0], spans[:, 1].astype(bool))
