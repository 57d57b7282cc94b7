"""What earlier cycles say of each point, past and future."""

import numpy as np

from strategies.compiled import Floats, Integers, kernel, vector_kernel
from strategies.neural.periods import SEASONS
from strategies.neural.tracks import CHANGE, VALUE, middle_of

PROFILE, TYPICAL, UNREST, OFFSET = 0, 1, 2, 3
"""An average over earlier cycles, the median of the last three, the size of their moves, and how far the
series has lately been from the average."""


@kernel
def cycle_earlier(times: Floats, gap: float, period: float, ahead: int) -> Integers:
    """For each point, and `ahead` more to come, the point one period before it, or -1. Gaps keep the phase."""
    count = len(times)
    earlier = np.empty(count + ahead, np.int64)
    cursor, span = 0, period * gap
    if abs(times[count - 1] - times[0] - gap * (count - 1)) < 0.5 * gap:
        for index in range(count + ahead):
            earlier[index] = max(index - round(period), -1)
        return earlier
    for index in range(count + ahead):
        wanted = (times[index] if index < count else times[count - 1] + (index - count + 1) * gap) - span
        if wanted > times[count - 1] + gap / 2:
            earlier[index] = min(count - 1 + round((wanted - times[count - 1]) / gap), index - 1)
            continue
        while cursor + 1 < min(index, count) and times[cursor + 1] - wanted < wanted - times[cursor]:
            cursor += 1
        earlier[index] = cursor if index and wanted > times[0] - gap / 2 else -1
    return earlier


@vector_kernel
def seasonal_tracks(times: Floats, tracks: Floats, gap: float, periods: Floats, ahead: int) -> tuple[Floats, Integers]:
    """[season, track, point] and [season, point] from `cycle_earlier`. Unset for a period of 0."""
    count = len(times)
    seasons = np.empty((SEASONS, 4, count + ahead), np.float32)
    links = np.empty((SEASONS, count + ahead), np.int64)
    values, changes = tracks[VALUE], tracks[CHANGE]
    for season in range(SEASONS):
        if periods[season] == 0:
            continue
        earlier = cycle_earlier(times, gap, periods[season], ahead)
        profile, typical, unrest = seasons[season, PROFILE], seasons[season, TYPICAL], seasons[season, UNREST]
        # Few long cycles make a noisy profile, unless neighbouring points help.
        reach = int(periods[season] / 90) if season else 0
        source = _averaged(values, reach)
        moves = _averaged(np.abs(changes), 2 * reach)
        slowest = np.float32(0.15 if periods[season] < 30 else 0.25)
        for index in range(count + ahead):
            last = links[season, index] = earlier[index]
            if last < 0:
                known = min(index, count - 1)
                profile[index], typical[index], unrest[index] = values[known], values[known], moves[known]
            elif last >= count:
                profile[index], typical[index], unrest[index] = profile[last], typical[last], unrest[last]
            else:
                second = earlier[last]
                third = earlier[second] if second >= 0 else -1
                rate = np.float32(1) if second < 0 else np.float32(0.5) if third < 0 else slowest
                profile[index] = profile[last] + rate * (source[last] - profile[last]) + np.float32(1e-15)
                unrest[index] = unrest[last] + rate * (moves[last] - unrest[last])
                typical[index] = values[last] if third < 0 else middle_of(values[last], values[second], values[third])
        offset = np.float32(0)
        for index in range(count):
            offset = np.float32(0.88) * offset + np.float32(0.12) * (values[index] - profile[index] + np.float32(1e-15))
            seasons[season, OFFSET, index] = offset
    return seasons, links


@vector_kernel
def _averaged(values: Floats, reach: int) -> Floats:
    """The mean of each value and the `reach` values on either side."""
    if reach == 0:
        return values
    count = len(values)
    sums = np.zeros(count + 1)
    for index in range(count):
        sums[index + 1] = sums[index] + values[index]
    means = np.empty(count, np.float32)
    for index in range(count):
        near = min(reach, index, count - 1 - index)
        means[index] = (sums[index + near + 1] - sums[index - near]) / (2 * near + 1)
    return means
