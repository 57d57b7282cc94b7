"""Cuts series into windows that are free of units, so that one stream can learn from another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from strategies.compiled import Floats, Integers, kernel
from strategies.contract import Series

CONTEXT = 12
"""The fewest values that a window's centre and scale come from, where the series has them."""
MIN_WINDOW = 4
EXTRAS = 7
"""The last features of a window, which describe it as a whole."""
DECAY = 0.8
MAX_TARGET = 30.0


class Windows(NamedTuple):
    """Standardised windows, a row for each origin. The features are each series' lags, oldest first, then extras."""

    features: Floats
    centres: Floats
    scales: Floats
    """0 where the window is flat."""


class Examples(NamedTuple):
    """Windows, and the outcomes that followed them."""

    windows: Windows
    outcomes: Floats

    @property
    def targets(self) -> Floats:
        """The outcomes in the windows' own terms."""
        scaled = (self.outcomes - self.windows.centres) / self.windows.scales
        return scaled.clip(-MAX_TARGET, MAX_TARGET)


class Scaler(NamedTuple):
    """A standardiser that brings the extras to the size of the other features."""

    means: Floats
    deviations: Floats

    @classmethod
    def of(cls, features: Floats) -> "Scaler":
        means, deviations = np.zeros(features.shape[1]), np.ones(features.shape[1])
        means[-EXTRAS:], deviations[-EXTRAS:] = features[:, -EXTRAS:].mean(0), features[:, -EXTRAS:].std(0) + 0.1
        return cls(means, deviations)

    def __call__(self, features: Floats) -> Floats:
        return np.minimum(np.maximum((features - self.means) / self.deviations, -8), 8).astype(np.float32)


def ages_of(lags: Sequence[int], step: int) -> Integers:
    """How far before the origin each lag lies, oldest first. They move back together until all are known."""
    return np.array(lags[::-1]) - min(step, lags[0])


def newest_window(series: Series, ages: Integers, siblings: Sequence[str] = ()) -> Windows:
    """The window that ends at the series' newest point."""
    if not siblings:
        return Windows(*_windows(series.values[None], np.array([len(series.values) - 1]), ages))
    rows = aligned(series, siblings, max(CONTEXT, ages[0] + 1))
    return Windows(*_windows(rows, np.array([rows.shape[1] - 1]), ages))


def examples(
    group: Sequence[Series], ages: Integers, step: int, max_count: int, siblings: Sequence[str] = ()
) -> Examples:
    """The newest windows of each series that are not flat and whose outcome, `step` points on, is known."""
    columns = []
    for series in group:
        end = len(series.values) - step
        origins = np.arange(max(MIN_WINDOW - 1, end - max(max_count // len(group), 1)), end)
        windows = _windows(aligned(series, siblings, len(series.values)), origins, ages)
        columns.append([column[windows[2] > 0] for column in (*windows, series.values[origins + step])])
    features, centres, scales, outcomes = map(np.concatenate, zip(*columns, strict=True))
    return Examples(Windows(features, centres, scales), outcomes)


def aligned(series: Series, siblings: Sequence[str], points: int) -> Floats:
    """A row for the series and each sibling, at the series' newest times. A sibling that has gone is flat."""
    times, present = series.times[-points:], series.siblings
    others = [np.zeros(len(times)) if (other := present.get(name)) is None else other.at(times) for name in siblings]
    return np.array([series.values[-points:], *others])


def related(series: Series, count: int) -> list[str]:
    """The siblings whose changes go most closely with the series' own, at once or up to five points ahead."""
    names = list(series.siblings) if count else []
    if not names or len(series.values) < CONTEXT:
        return []
    moves = np.sign(np.diff(aligned(series, names, 500)))
    size = moves.shape[1]
    closeness = np.max([np.abs(moves[1:, : size - lead] @ moves[0, lead:]) for lead in range(6)], axis=0)
    return [names[index] for index in np.argsort(-closeness, kind="stable")[:count]]


@kernel
def _windows(rows: Floats, origins: Integers, ages: Integers) -> tuple[Floats, Floats, Floats]:
    features = np.zeros((len(origins), len(rows) * len(ages) + EXTRAS))
    centres, scales = np.zeros(len(origins)), np.zeros(len(origins))
    reach = max(CONTEXT, ages[0] + 1)
    for example in range(len(origins)):
        origin = origins[example]
        for row in range(len(rows)):
            context = rows[row, max(origin + 1 - reach, 0) : origin + 1]
            centre, scale = float(np.median(context)), 0.0
            for value in context:
                scale += abs(value - centre) / len(context)
            if row == 0:
                centres[example], scales[example] = centre, scale
            if scale == 0:
                continue
            if row == 0:
                _describe(context, centre, scale, features[example, -EXTRAS:])
            for lag in range(len(ages)):
                if ages[lag] <= origin:
                    features[example, row * len(ages) + lag] = (rows[row, origin - ages[lag]] - centre) / scale
    return features, centres, scales


@kernel
def _describe(context: Floats, centre: float, scale: float, extras: Floats) -> None:
    """Fill in the extras: level, scale and length; and the recency-weighted mean, spread and share of zeros."""
    weight, total, mean, spread, zeros = 1.0, 0.0, 0.0, 0.0, 0.0
    for value in context[::-1]:
        total += weight
        mean += weight * (value - centre)
        spread += weight * abs(value - centre)
        zeros += weight * (value == 0)
        weight *= DECAY
    extras[0], extras[1], extras[2] = np.arcsinh(centre / scale), np.log(scale), np.log(len(context))
    extras[3], extras[4], extras[5] = mean / total / scale, spread / total / scale, zeros / total
    extras[6] = np.arcsinh((centre + mean / total) / scale)
