"""Line charts for the `chart` macro of `parts.html`: the device has no plotting library."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

_MAX_POINTS = 600
_TICKS = 5


@dataclass(frozen=True)
class Line:
    name: str
    colour: str
    path: str


@dataclass(frozen=True)
class Chart:
    """A chart in SVG units. A tick is its coordinate and its text."""

    x_label: str
    y_label: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[Line]
    width: int = 540
    height: int = 240
    left: int = 52
    right: int = 524
    top: int = 26
    bottom: int = 204


def line_chart(
    x: ArrayLike,
    series: Mapping[str, ArrayLike],
    colours: Mapping[str, str],
    x_label: str,
    y_label: str,
) -> Chart:
    """One line a series, over an axis that includes zero. Long series are averaged in bins."""
    xs = _binned(x)
    curves = {name: _binned(values) for name, values in series.items()}
    ys = np.concatenate([[0.0], *curves.values()])
    y_ticks = round_ticks(np.nanmin(ys), np.nanmax(ys))
    x_span = (xs[0], xs[-1] if xs[-1] > xs[0] else xs[0] + 1)
    x_ticks = [tick for tick in round_ticks(*x_span) if x_span[0] <= tick <= x_span[1]]

    def across(values: ArrayLike) -> list[float]:
        return np.interp(np.asarray(values), x_span, (Chart.left, Chart.right)).round(1).tolist()

    def up(values: ArrayLike) -> list[float]:
        y_span = (y_ticks[0], y_ticks[-1])
        return np.interp(np.asarray(values), y_span, (Chart.bottom, Chart.top)).round(1).tolist()

    return Chart(
        x_label,
        y_label,
        [(at, f"{tick:g}") for at, tick in zip(across(x_ticks), x_ticks, strict=True)],
        [(at, f"{tick:g}") for at, tick in zip(up(y_ticks), y_ticks, strict=True)],
        [Line(name, colours[name], _path(across(xs), up(ys))) for name, ys in curves.items()],
    )


def round_ticks(low: float, high: float) -> list[float]:
    """A few round values, evenly spaced, that span `low` to `high`."""
    high = high if high > low else low + 1
    rough_step = (high - low) / _TICKS
    power = 10.0 ** math.floor(math.log10(rough_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough_step)
    return [k * step for k in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _binned(values: ArrayLike) -> np.ndarray:
    series = np.asarray(values, np.float64)
    starts = np.arange(0, len(series), math.ceil(len(series) / _MAX_POINTS))
    known = np.isfinite(series)
    with np.errstate(invalid="ignore"):
        return np.add.reduceat(np.where(known, series, 0), starts) / np.add.reduceat(known, starts)


def _path(xs: list[float], ys: list[float]) -> str:
    points = [f"{x:g} {y:g}" for x, y in zip(xs, ys, strict=True) if not math.isnan(y)]
    # The closing step of no length shows a lone point as a dot.
    return f"M{'L'.join(points)}h0" if points else ""
