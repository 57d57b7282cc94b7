"""How the size of a stream's changes follows the local time of day and week."""

import numpy as np

from strategies.calendars import Region
from strategies.compiled import Floats, Integers
from strategies.memory import BIN_LEAD, DAY

BINS = 96
"""Of a day."""
DAYS = 36
WINDOWS = (17, 5, 1)
"""The widths in bins of the moving averages that pick out the profile, coarsest first."""
FLOOR = 0.1
"""The share of the mean size that is added before taking logarithms, since a closed market's size is zero."""
DAILY_VARIANCE = 0.2
"""How much a day's logarithmic level is taken to vary by chance, until the days show it."""
_GROUPINGS = (np.zeros(7, int), np.array([0, 0, 0, 0, 0, 1, 1]), np.arange(7))
"""Days that may share a pattern: all, working days and weekends, and each day of the week."""
_MONDAY, _SUNDAY = 4, 6
"""The first Monday's day number, and Sunday's place in the week."""


def weekly_cells(local_times: Floats, region: Region) -> Integers:
    """The place in the flattened profile of the changes that end at these times. A holiday counts as a Sunday."""
    days, bins = _days_and_bins(local_times)
    return _weekdays(days, region) * BINS + bins


def weekly_profile(local_times: Floats, sizes: Floats, region: Region) -> Floats:
    """The relative size of changes [weekday, bin], near 1 on average. A pattern counts as far as days agree."""
    if not len(sizes) or local_times[-1] - local_times[0] < DAY:
        return np.ones((7, BINS))
    days, bins = _days_and_bins(local_times)
    kept = days > days.max() - DAYS
    if not sizes[kept].any():
        return np.ones((7, BINS))
    first = days[kept].min()
    cells, count = (days[kept] - first) * BINS + bins[kept], days.max() - first + 1
    sums, counts = (np.bincount(cells, each, count * BINS).reshape(count, BINS) for each in (sizes[kept], None))
    seen = counts > 0
    logs = np.log(sums / np.maximum(counts, 1) / sizes[kept].mean() + FLOOR)
    weekdays = _weekdays(first + np.arange(count), region)

    profile = np.zeros((7, BINS))
    for groups in _GROUPINGS:
        for window in WINDOWS:
            residuals = logs - profile[weekdays]
            residuals -= _mean(residuals, seen, axis=1)[:, None]
            profile += _shrunk_means(_moving_average(residuals, seen, window), seen, groups[weekdays])[groups]
    daily, coverage = _mean(logs - profile[weekdays], seen, axis=1), seen.sum(1) / seen.sum(1).max()
    profile += _day_effects(daily, coverage, weekdays)[:, None]
    return np.maximum(np.exp(profile) - FLOOR, FLOOR / 10)


def _days_and_bins(local_times: Floats) -> tuple[Integers, Integers]:
    return np.divmod(((local_times - BIN_LEAD) // (DAY / BINS)).astype(np.int64), BINS)


def _weekdays(days: Integers, region: Region) -> Integers:
    weekdays = (days - _MONDAY) % 7
    if region.holiday_code and len(days):
        weekdays[region.holidays(int(days.min()), int(np.ptp(days)) + 1)[days - days.min()]] = _SUNDAY
    return weekdays


def _mean(values: Floats, weights: np.ndarray, axis: int = 0) -> Floats:
    return (values * weights).sum(axis) / np.maximum(weights.sum(axis), 1e-9)


def _moving_average(values: Floats, seen: np.ndarray, window: int) -> Floats:
    """The means of the bins that were seen, in a window that runs on across midnight."""
    middle = slice(window // 2, window // 2 + values.size)
    sums, counts = (np.convolve(each.ravel(), np.ones(window))[middle] for each in (values * seen, seen))
    return (sums / np.maximum(counts, 1)).reshape(values.shape)


def _shrunk_means(values: Floats, seen: np.ndarray, groups: Integers) -> Floats:
    """Each group's mean day [group, bin], shrunk to zero by the share of it that may be noise."""
    members = (groups == np.arange(7)[:, None]).astype(float)
    counts = members @ seen
    means = members @ (values * seen) / np.maximum(counts, 1)
    freedom = np.maximum(counts - 1, 0)
    noise = ((values - means[groups]) ** 2 * seen).sum() / max(freedom.sum(), 1)
    signal = np.maximum(_mean(means**2 - noise / np.maximum(counts, 1), freedom, axis=1), 0)[:, None]
    return means * signal * counts / (signal * counts + noise + 1e-9)


def _day_effects(daily: Floats, coverage: Floats, weekdays: Integers) -> Floats:
    """The level of each day of the week, from those of the days seen. Only a clear difference counts."""
    effects = np.full(7, _mean(daily, coverage))
    for groups in _GROUPINGS[1:]:
        members = (groups[weekdays] == np.arange(7)[:, None]) * coverage
        residuals, counts = daily - effects[weekdays], members.sum(1)
        means = _mean(residuals, members, axis=1)
        scatter = coverage @ (residuals - means[groups[weekdays]]) ** 2
        noise = (scatter + DAILY_VARIANCE) / (np.maximum(counts - 1, 0).sum() + 1)
        effects += (means * np.maximum(1 - noise / (counts * means**2 + 1e-9), 0))[groups]
    return effects
