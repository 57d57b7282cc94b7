"""What the network is told about a series whatever the horizon."""

import numpy as np

from strategies.compiled import Floats, vector_kernel
from strategies.neural.squashing import squash
from strategies.neural.tracks import CHANGE, MEAN_10, VALUE, VOLATILITY

RECENT_VALUES, RECENT_CHANGES, BLOCKS, SPANS = 12, 8, 7, 6
POSITIONS = 3 + RECENT_VALUES + BLOCKS
LOWEST, HIGHEST, ZERO = range(3)
LONG_LAGS = (1, 2, 4, 7, 14, 28)
SIZES = 3 * SPANS + 4
USUAL_MOVE = 3
TRAITS = RECENT_CHANGES + 12


@vector_kernel
def positions_of(values: Floats, zero: float) -> Floats:
    """The lowest value, the highest, zero, the latest values, and the means of ever longer and older blocks."""
    count, positions = len(values), np.empty(POSITIONS, np.float32)
    lowest = highest = values[-1]
    for value in values:
        lowest, highest = min(lowest, value), max(highest, value)
    positions[LOWEST], positions[HIGHEST], positions[ZERO] = lowest, highest, min(max(zero, -1e6), 1e6)
    for age in range(RECENT_VALUES):
        positions[3 + age] = values[max(count - 2 - age, 0)]
    for block in range(BLOCKS):
        end = max(count - (6 << block), 1)
        stretch, total = values[max(end - (6 << block), 0) : end], np.float32(0)
        for index in range(len(stretch)):
            total += stretch[index]
        positions[3 + RECENT_VALUES + block] = total / len(stretch)
    return positions


@vector_kernel
def sizes_of(tracks: Floats, long_lag: int) -> Floats:
    """Mean moves over growing windows and over growing lags, and of the level over multiples of `long_lag`; then the
    running, smallest, largest and latest move."""
    values, sizes = tracks[VALUE], np.empty(SIZES)
    for span in range(SPANS):
        sizes[span] = _mean_move(values[-(3 << (span + span // 2)) - 1 :], 1)
        sizes[SPANS + span] = _mean_move(values[-512:], 2 << span)
        sizes[2 * SPANS + span] = _mean_move(tracks[MEAN_10], min(LONG_LAGS[span] * long_lag, len(values) // 2))
    smallest, largest = 1e6, 0.0
    for change in tracks[CHANGE, max(len(values) - 128, 1) :]:
        smallest, largest = min(smallest, abs(change) if abs(change) > 1e-9 else 1e6), max(largest, abs(change))
    sizes[-4], sizes[-3], sizes[-2], sizes[-1] = tracks[VOLATILITY, -1], smallest, largest, abs(tracks[CHANGE, -1])
    return sizes


@vector_kernel
def traits_of(times: Floats, tracks: Floats, gap: float, usual_move: float, lowest: float, zero: float) -> Floats:
    """The latest changes; then standing still, runs, repeats, skew, reversal, clustering, sign and pace."""
    values, changes = tracks[VALUE], tracks[CHANGE]
    count, now, traits = len(values), values[-1], np.zeros(TRAITS, np.float32)
    for age in range(min(RECENT_CHANGES, count)):
        traits[age] = changes[count - 1 - age] / (usual_move + 0.02)
    squash(traits[:RECENT_CHANGES])
    recent = changes[max(count - 128, 1) :]
    size = max(len(recent), 1)
    squares, rises, together, clustered = 1e-12, 0.0, 0.0, 0.0
    still = lately_still = ups = same = at_lowest = 0
    for index in range(len(recent)):
        change, before = recent[index], recent[max(index - 1, 0)]
        squares, rises = squares + change * change, rises + max(change, 0) * change
        together, clustered = together + change * before, clustered + min(abs(change), abs(before))
        is_still = abs(change) <= 1e-9
        still, lately_still = still + is_still, lately_still + (is_still and index >= len(recent) - 16)
        ups += change > 1e-9
    run = 1
    while run < count and values[count - 1 - run] == now:
        run += 1
    for value in values[-256:]:
        same, at_lowest = same + (value == now), at_lowest + (value == lowest)
    for index, trait in enumerate(
        (
            3 * still / size,
            3 * lately_still / min(size, 16),
            np.log(run) / 2,
            3 * np.sqrt((same - 1) / min(count, 256)),
            3 * np.sqrt(at_lowest / min(count, 256)),
            4 * (ups - (size - still) / 2) / size,
            4 * (rises / squares - 0.5),
            3 * together / squares,
            min(3 * clustered / (size * (usual_move + 0.02)), 5.0),
            1.0 * (lowest >= zero - 0.5),
            _pace(times, count, 1, gap),
            _pace(times, count, 8, gap),
        )
    ):
        traits[RECENT_CHANGES + index] = trait
    return traits


@vector_kernel
def _pace(times: Floats, count: int, points: int, gap: float) -> float:
    """The logarithm of the last few gaps over the usual one."""
    points = min(points, count - 1)
    return np.log(min(max((times[count - 1] - times[count - 1 - points]) / (max(points, 1) * gap), 0.05), 20.0))


@vector_kernel
def _mean_move(values: Floats, lag: int) -> float:
    lag = min(lag, len(values) - 1)
    later, total = values[lag:], np.float32(0)
    for index in range(len(later)):
        total += abs(later[index] - values[index])
    return float(total) / len(later)
