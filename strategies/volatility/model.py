"""A random walk whose steps vary in size: the size is a weekly profile times a level that clusters."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from strategies.compiled import Floats, Integers
from strategies.distribution import LEVELS
from strategies.memory import FIVE_MINUTES, HOUR
from strategies.series import Series
from strategies.volatility.seasonality import weekly_cells, weekly_profile

WINDOW = 8192
"""The most changes that give the level and the shapes."""
TIME_SCALES = 2.0 * 4.0 ** np.arange(7)
"""In points, of the exponential averages that make up the level."""
MEMORY_EXPONENT, NEAREST_LEAD = 1 / 3, 4
"""An average's weight falls as this power of its time scale, and fades at leads past it. These points add to a lead."""
PRIOR_POINTS = 0.3
"""The weight of the overall level in each average, which keeps it above zero through a lull."""
SPANS = 2 ** np.arange(9)
"""In points, of the changes whose shapes are learned. Longer ones take the last shape."""
PRIOR_SAMPLES = 150
"""The independent changes at which a span's own shape counts as much as the shorter span's."""
MAX_RATIO = 50.0
"""The most that a past change counts for, over the size that was expected."""
MAX_PATH = 20_000
"""The steps ahead that are followed one by one. Later ones add variance at the mean rate of these."""
TAIL_LEVELS = np.minimum(2 * LEVELS[LEVELS > 0.5] - 1, 0.9992)
"""The levels of a change's size that give the upper half of LEVELS."""
_HALVES = 0.5 ** np.arange(32)


class _Changes(NamedTuple):
    """A series' changes from point to point, in a unit that makes the larger ones near 1."""

    unit: float
    local_times: Floats
    signed: Floats
    sizes: Floats
    """Absolute, with lone jumps cut down, since they say little of the changes to come."""
    across_closures: Floats
    """The sizes of those that span a closure, which the other arrays leave out."""

    @classmethod
    def of(cls, local_times: Floats, values: Floats, gap: float) -> "_Changes":
        changes, closed = np.diff(values), _is_closure(np.diff(local_times), gap)
        signed = changes[~closed]
        sizes = np.abs(signed)
        moves = sizes[sizes > 0]
        rank = int(0.95 * (len(moves) - 1))
        unit = float(np.partition(moves, rank)[rank]) if len(moves) else 1.0
        limits = np.full(len(sizes), 2 * unit)
        # A burst is no lone jump: the limit rises with the median of the last five.
        large = np.flatnonzero(sizes > 2 * unit)
        large = large[large >= 4]
        limits[large] = np.maximum(2 * unit, 4 * np.sort(sizes[large[:, None] - np.arange(5)])[:, 2])
        signed = signed.clip(-MAX_RATIO * limits, MAX_RATIO * limits)
        sizes, jumps = np.minimum(sizes, limits), np.abs(changes[closed])
        return cls(unit, local_times[1:][~closed], signed / unit, sizes / unit, jumps / unit)


@dataclass(frozen=True, slots=True)
class VolatilityModel:
    """What changes slowly about a stream's changes. The level is read afresh from the series at each forecast."""

    profile: Floats
    """The relative size of a change [weekday, bin of the day]."""
    shapes: Floats
    """The quantiles [span, tail level] of a change's size, over the root sum of squares of its steps' sizes."""
    reversal: float
    """The share of the latest changes that the next ones add again. It is negative where a price bounces."""

    @classmethod
    def fit(cls, series: Series) -> "VolatilityModel":
        from scipy.signal import lfilter

        calendar, region = series.calendar, series.calendar.region
        tier = series.memory.tiers.get(FIVE_MINUTES)
        if tier is None:
            history = _Changes.of(region.to_local(series.times), series.values, calendar.gap)
        else:
            history = _Changes.of(*tier.points(), max(calendar.gap, FIVE_MINUTES))
        profile = weekly_profile(history.local_times, history.sizes, region)
        changes, seasonal = _recent(series, profile)
        if not changes.sizes.any():
            return cls(profile, np.tile(_prior_shape(), (len(SPANS), 1)), 0.0)
        both = np.stack([changes.sizes, seasonal])
        sums = np.array([lfilter([1], [1, -np.exp(-1 / scale)], both) for scale in TIME_SCALES])
        averages = _averages(sums[:, 0], sums[:, 1], changes.sizes, seasonal)
        expected = _weights(np.zeros(1))[0] @ averages * seasonal
        return cls(profile, _shapes(changes.signed, seasonal, averages), _reversal(changes, expected))

    def changes(self, series: Series, starts: Integers, ends: Integers) -> Floats:
        """The quantiles [interval, level] of the change from each step to a later one. Step 0 is the last point."""
        changes, seasonal = _recent(series, self.profile)
        if not changes.sizes.any():
            return np.zeros((len(ends), len(LEVELS)))
        calendar, last = series.calendar, series.times[-1]
        decay, leads = _decay()[:, -len(seasonal) :], np.arange(min(ends.max(), MAX_PATH))
        levels = _weights(leads) @ _averages(decay @ changes.sizes, decay @ seasonal, changes.sizes, seasonal)
        times = calendar.times_after(last, leads + 1)
        sizes = levels * self.profile.ravel()[weekly_cells(calendar.region.to_local(times), calendar.region)]
        if len(changes.across_closures):
            sizes[_is_closure(np.diff(times, prepend=last), calendar.gap)] = np.median(changes.across_closures)

        totals, steps = np.append(0, np.cumsum(sizes**2)), np.stack([starts, ends])
        before, after = totals[np.minimum(steps, len(leads))] + np.maximum(steps / len(leads) - 1, 0) * totals[-1]
        place = np.log2(np.minimum(ends - starts, SPANS[-1]))
        shapes = np.maximum(1 - np.abs(place[:, None] - np.arange(len(SPANS))), 0) @ self.shapes
        upper = shapes * np.sqrt(after - before)[:, None]
        latest = np.copysign(changes.sizes, changes.signed)[: -len(_HALVES) - 1 : -1]
        centres = (starts == 0) * self.reversal * (latest @ _HALVES[: len(latest)])
        return changes.unit * (centres[:, None] + np.hstack([-upper[:, ::-1], np.zeros((len(ends), 1)), upper]))


def _is_closure(gaps: Floats, usual: float) -> np.ndarray:
    return gaps > max(30 * usual, 2 * HOUR)


def _recent(series: Series, profile: Floats) -> tuple[_Changes, Floats]:
    """The latest changes, and the profile at each."""
    region, kept = series.calendar.region, slice(-WINDOW - 1, None)
    changes = _Changes.of(region.to_local(series.times[kept]), series.values[kept], series.calendar.gap)
    return changes, profile.ravel()[weekly_cells(changes.local_times, region)]


@cache
def _decay() -> Floats:
    return np.exp(-np.arange(WINDOW)[::-1] / TIME_SCALES[:, None])


def _averages(size_sums: Floats, seasonal_sums: Floats, sizes: Floats, seasonal: Floats) -> Floats:
    """Levels as ratios of decayed sums, so that the hours in which little can move count for little."""
    return (size_sums + PRIOR_POINTS * sizes.mean()) / (seasonal_sums + PRIOR_POINTS * seasonal.mean())


def _weights(leads: Floats | Integers) -> Floats:
    """The weights [lead, time scale] of the averages in the level that many points ahead."""
    weights = TIME_SCALES ** (1 - MEMORY_EXPONENT) / (TIME_SCALES + NEAREST_LEAD + leads[:, None])
    return weights / weights.sum(axis=1, keepdims=True)


@cache
def _prior_shape() -> Floats:
    """Student's t with four degrees of freedom, whose mean size is 1."""
    from scipy.special import stdtrit

    return stdtrit(4, (1 + TAIL_LEVELS) / 2)


def _shapes(signed: Floats, seasonal: Floats, averages: Floats) -> Floats:
    """For each span, the quantiles of its past changes' sizes over the size that was expected before them."""
    path, squares = np.append(0, np.cumsum(signed)), np.append(0, np.cumsum(seasonal**2))
    shapes, shape = [], _prior_shape()
    for span, weights in zip(SPANS.tolist(), _weights((SPANS - 1) / 2), strict=True):
        starts = np.arange(len(signed) - span, 16, -max(span // 4, 1))
        if len(starts):
            expected = weights @ averages[:, starts - 1] * np.sqrt(squares[starts + span] - squares[starts])
            ratios = np.minimum(np.abs(path[starts + span] - path[starts]) / expected, MAX_RATIO)
            # Weighing each by its expected size minimises the CRPS of the changes themselves.
            order = ratios.argsort()
            ranks = (expected[order].cumsum() - expected[order] / 2) / expected.sum()
            trust = len(signed) / (len(signed) + span * PRIOR_SAMPLES)
            shape = trust * np.interp(TAIL_LEVELS, ranks, ratios[order]) + (1 - trust) * shape
        shapes.append(shape)
    return np.array(shapes)


def _reversal(changes: _Changes, expected: Floats) -> float:
    """The weighted slope of the next four changes on the latest ones, shrunk to zero unless it is clear."""
    if len(expected) < 32:
        return 0.0
    moves, scales = np.copysign(changes.sizes, changes.signed), (expected + 0.3 * changes.sizes.mean())[:-4]
    latest = np.convolve(moves, _HALVES)[: len(scales)] / scales
    products = latest * np.convolve(moves[1:], np.ones(4), "valid") / scales
    total, noise = products.sum(), 2 * products @ products
    return float((total - noise / total) / (latest @ latest)) if total**2 > noise else 0.0
