"""What the network is told about a series whatever the horizon."""

import numpy as np

from strategies.compiled import Floats, vector_kernel
from strategies.neural.squashing import squash
from strategies.neural.tracks import CHANGE, VALUE, VOLATILITY

RECENT_VALUES, RECENT_CHANGES, BLOCKS, SPANS = 12, 8, 7, 6
POSITIONS = 3 + RECENT_VALUES + BLOCKS
"""The lowest value, the highest, zero, the latest values, and the means of ever longer and older blocks."""
SIZES = 2 * SPANS + 4
"""Mean moves over growing windows and over growing lags; then the typical, smallest, largest and latest move."""
HABITS = RECENT_CHANGES + 12
"""The latest changes; then standing still, runs, repeats, lopsidedness, reversal, clustering, sign and pace."""
LOWEST, HIGHEST, USUAL_MOVE = 0, 1, 3


@vector_kernel
def portrait(times: Floats, tracks: Floats, zero: float, gap: float) -> tuple[Floats, Floats, Floats]:
    """What does not depend on the step: notable values, sizes of moves, and habits that have no unit."""
    values, changes = tracks[VALUE], tracks[CHANGE]
    count, now = len(values), values[-1]
    positions, sizes, habits = np.empty(POSITIONS, np.float32), np.empty(SIZES), np.zeros(HABITS, np.float32)
    lowest = highest = now
    for value in values:
        lowest, highest = min(lowest, value), max(highest, value)
    positions[0], positions[1], positions[2] = lowest, highest, min(max(zero, -1e6), 1e6)
    for age in range(RECENT_VALUES):
        positions[3 + age] = values[max(count - 2 - age, 0)]
    for block in range(BLOCKS):
        end = max(count - (6 << block), 1)
        stretch = values[max(end - (6 << block), 0) : end]
        positions[3 + RECENT_VALUES + block] = stretch.sum() / len(stretch)
    for span in range(SPANS):
        sizes[span] = _mean_move(values[-(3 << (span + span // 2)) - 1 :], 1)
        sizes[SPANS + span] = _mean_move(values[-512:], 2 << span)

    recent = changes[max(count - 128, 1) :]
    squares, rises, smallest, together, clustered, jumps = 1e-12, 0.0, 1e6, 0.0, 0.0, 0.0
    still = lately_still = ups = 0
    for index in range(len(recent)):
        change = recent[index]
        before = recent[max(index - 1, 0)]
        squares += change * change
        rises += max(change, 0) * change
        together += change * before
        clustered += min(abs(change), abs(before))
        jumps = max(jumps, abs(change))
        moved = abs(change) > 1e-9
        smallest = min(smallest, abs(change) if moved else 1e6)
        still += not moved
        lately_still += not moved and index >= len(recent) - 16
        ups += change > 1e-9
    sizes[2 * SPANS], sizes[2 * SPANS + 1] = np.sqrt(squares / len(recent)), min(smallest, 3.0)
    sizes[2 * SPANS + 2], sizes[2 * SPANS + 3] = jumps, tracks[VOLATILITY, count - 1]
    for age in range(RECENT_CHANGES):
        habits[age] = changes[max(count - 1 - age, 0)] / (sizes[USUAL_MOVE] + 0.02)
    squash(habits[:RECENT_CHANGES])
    run = 1
    while run < count and values[count - 1 - run] == now:
        run += 1
    same = at_lowest = 0
    for value in values[-256:]:
        same += value == now
        at_lowest += value == lowest
    more = habits[RECENT_CHANGES:]
    more[0], more[1] = 3 * still / len(recent), 3 * lately_still / min(len(recent), 16)
    more[2], more[3] = np.log(run) / 2, 3 * np.sqrt((same - 1) / min(count, 256))
    more[4], more[5] = 3 * np.sqrt(at_lowest / min(count, 256)), 4 * (ups - (len(recent) - still) / 2) / len(recent)
    more[6], more[7] = 4 * (rises / squares - 0.5), 3 * together / squares
    more[8], more[9] = min(3 * clustered / (len(recent) * (sizes[USUAL_MOVE] + 0.02)), 5), lowest >= zero - 0.5
    more[10] = min(max(np.log((times[count - 1] - times[count - 2]) / gap), -3), 3)
    more[11] = min(max(np.log((times[count - 1] - times[max(count - 9, 0)]) / (min(count - 1, 8) * gap)), -3), 3)
    return positions, sizes, habits


@vector_kernel
def _mean_move(values: Floats, lag: int) -> float:
    lag = min(lag, len(values) - 1)
    later, total = values[lag:], np.float32(0)
    for index in range(len(later)):
        total += abs(later[index] - values[index])
    return float(total) / len(later)
