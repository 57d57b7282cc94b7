"""What the earlier turns of a cycle say of each phase, and how far the series has lately been from that."""

import numpy as np

from strategies.compiled import Floats, vector_kernel
from strategies.neural.cycles import Cycle, turns_back
from strategies.neural.tracks import TINY
from strategies.numerics import copy_into

LAST, FAST, SLOW, ROBUST, SMOOTH, SPREAD = range(6)
"""The newest turn's value; a fast mean over turns; a slow, clipped one; one that ignores lone turns; the slow one
smoothed across phases; and the mean distance from the fast one."""
READ = 5
"""The profiles that are read for every point. Row READ of a reading holds how many turns back it looked."""
FAST_RATE = 0.45
FROM_FAST, FROM_ROBUST, FROM_SMOOTH, FROM_SMOOTH_LONG, RATIO, LONG_RATIO = range(6)
"""Running means of the series' distance from a profile, and its running ratios to the slow and the smooth one."""
RESIDUALS = 6
MIN_RUN = 4


@vector_kernel
def profiles_of(cycle: Cycle, needed_from: int) -> Floats:
    """[profile, cell], each over the cell and its earlier turns. SMOOTH is smoothed from the cell `needed_from` on."""
    period, cells = cycle.period, cycle.cells
    profiles = np.empty((6, len(cells)), np.float32)
    newest, seen = np.full(7, -1), np.zeros(7)
    for turn in range(len(cycle.classes)):
        own = cycle.classes[turn]
        start, earlier = turn * period, newest[own] * period
        newest[own], seen[own] = turn, seen[own] + 1
        if earlier < 0:
            for profile in range(SMOOTH):
                copy_into(cells[start : start + period], profiles[profile, start:])
            spreads = profiles[SPREAD, start:]
            for cell in range(period):
                spreads[cell] = 0
        else:
            _next_turn(cells, profiles, start, earlier, period, seen[own])
    needed_from = min(max(needed_from - period // 8, 0), len(cells))
    reach = (period + 20) // 40
    copy_into(profiles[SLOW], profiles[SMOOTH])
    _smooth(profiles[SLOW, needed_from:], reach, profiles[SMOOTH, needed_from:])
    return profiles


@vector_kernel
def _next_turn(cells: Floats, profiles: Floats, start: int, earlier: int, period: int, seen: float) -> None:
    """Update each profile with one turn. An empty cell leaves it as it was."""
    now, then, size = np.uint64(start), np.uint64(earlier), np.uint64(period)
    fast_rate, slow_rate = np.float32(max(FAST_RATE, 1 / seen)), np.float32(max(0.09, 1 / seen))
    robust_rate, spread_rate = np.float32(min(max(0.3, 2 / (seen - 1)), 1)), np.float32(max(0.15, 1 / (seen - 1)))
    zero, shift = np.float32(0), np.float32(0)
    for cell in range(size):
        miss = abs(cells[now + cell] - profiles[SLOW, then + cell])
        shift += miss if miss == miss else zero
    # What moves the whole turn is no outlier.
    allowed = np.float32(2 * shift / period if seen > 3 else 1e9)
    for cell in range(size):
        value, last, fast = cells[now + cell], profiles[LAST, then + cell], profiles[FAST, then + cell]
        slow, robust, spread = profiles[SLOW, then + cell], profiles[ROBUST, then + cell], profiles[SPREAD, then + cell]
        is_first, is_known = last != last, value == value and last == last
        limit = np.float32(3) * spread + allowed
        pull = min(max(value - slow, -limit), limit)
        middle = max(min(value, last), min(max(value, last), robust)) if seen > 2 else (value + last) / np.float32(2)
        miss = min(abs(value - fast), limit) + TINY
        profiles[LAST, now + cell] = value if value == value else last
        fast = fast + fast_rate * (value + TINY - fast) if is_known else fast
        slow = slow + slow_rate * (pull + TINY) if is_known else slow
        robust = robust + robust_rate * (middle + TINY - robust) if is_known else robust
        profiles[FAST, now + cell] = value if is_first else fast
        profiles[SLOW, now + cell] = value if is_first else slow
        profiles[ROBUST, now + cell] = value if is_first else robust
        profiles[SPREAD, now + cell] = spread + spread_rate * (miss - spread) if is_known else spread


@vector_kernel
def _smooth(values: Floats, reach: int, into: Floats) -> None:
    """Put a triangular moving average `into` all cells but the ends and the neighbours of empty ones."""
    size = len(values) - 2 * reach
    if reach == 0 or size <= 0:
        return
    totals = np.zeros(size, np.float32)
    for tap in range(reach):
        weight, early, late = np.float32((tap + 1) / (reach + 1) ** 2), values[tap:], values[2 * reach - tap :]
        for index in range(size):
            totals[index] += weight * (early[index] + late[index])
    weight, own, middle = np.float32(1 / (reach + 1)), values[reach:], into[reach:]
    for index in range(size):
        total, plain = totals[index] + weight * own[index], middle[index]
        middle[index] = total if total == total else plain


@vector_kernel
def read_profiles(profiles: Floats, position: float, into: Floats, column: int) -> bool:
    """Fill a column of `into` with the profiles at a position, which may lie between cells. False if it is empty."""
    left = np.uint64(position + 1e-3) if position > 0 else np.uint64(0)
    along = np.float32(position - left)
    right = left + np.uint64(1 if along > 1e-3 else 0)
    left = left if profiles[LAST, left] == profiles[LAST, left] else right
    right = right if profiles[LAST, right] == profiles[LAST, right] else left
    at = np.uint64(column)
    for profile in range(READ):
        into[profile, at] = profiles[profile, left] + along * (profiles[profile, right] - profiles[profile, left])
    return profiles[LAST, left] == profiles[LAST, left]


@vector_kernel
def expect(cycle: Cycle, profiles: Floats, values: Floats, first: int, step: int, start: int, into: Floats) -> None:
    """Fill `into[profile, point]`, from `start` on, with what the cycle said of each point `step` points before it.

    `values` are the points from number `first` on. Where the cycle said nothing, the value known then stands in.
    """
    positions, period, point = cycle.positions[first:], cycle.period, start
    back, turn_ends, lead_low, lead_high, has_classes = 0, -np.inf, 0.0, 0.0, False
    for own in cycle.classes:
        has_classes |= own != 0
    while point < len(values):
        origin = max(point - step, 0)
        position, lead = positions[point], positions[point] - positions[origin]
        if position >= turn_ends or not lead_low < lead <= lead_high:
            turn = int(np.floor((position + 0.5) / period))
            inside = 0 <= turn < len(cycle.classes)
            back = turns_back(cycle, position, cycle.classes[turn], positions[origin]) if inside else 0
            turn_ends, lead_high = (turn + 1) * period - 0.5, period * np.ceil(lead / period - 1e-6) + 1e-6
            lead_low = lead_high - period
        source, run = position - back * period, 1
        if back and source > -1e-3 and point >= step:
            # Points that are a cell apart are read together.
            limit = min(turn_ends - position if has_classes else np.inf, len(cycle.cells) - 2 - source)
            run = _run_length(positions[point : len(values)], positions[origin:], limit)
        if run >= MIN_RUN:
            _read_run(profiles, source, back, values[origin : origin + run], into, point)
            point += run
            continue
        if back and -0.5 <= source < len(cycle.cells) - 1 and read_profiles(profiles, source, into, point):
            into[READ, point] = back
        else:
            for profile in range(READ):
                into[profile, point] = values[origin]
            into[READ, point] = 0
        point += 1


@vector_kernel
def _run_length(positions: Floats, origins: Floats, limit: float) -> int:
    """How many of the positions, and of their origins, are each a cell after the last, and under `limit` cells on."""
    run = 1
    while run < len(positions) and run < limit:
        if max(abs(positions[run] - positions[0] - run), abs(origins[run] - origins[0] - run)) > 1e-6:
            break
        run += 1
    return run


@vector_kernel
def _read_run(profiles: Floats, position: float, back: int, stand_ins: Floats, into: Floats, column: int) -> None:
    """`read_profiles` at successive cells, one for each of the values that stand in where a cell is empty."""
    left = int(position + 1e-3)
    along = np.float32(position - left)
    right = left + (1 if along > 1e-3 else 0)
    for profile in range(READ):
        lefts, rights, row = profiles[profile, left:], profiles[profile, right:], into[profile, column:]
        for point in range(len(stand_ins)):
            low, high, stand_in = lefts[point], rights[point], stand_ins[point]
            low = low if low == low else high
            high = high if high == high else low
            row[point] = low + along * (high - low) if low == low else stand_in
    lefts, rights, row = profiles[LAST, left:], profiles[LAST, right:], into[READ, column:]
    for point in range(len(stand_ins)):
        low, high = lefts[point], rights[point]
        row[point] = np.float32(back) if (low == low) | (high == high) else np.float32(0)


@vector_kernel
def residuals_of(values: Floats, expected: Floats, zero: float, into: Floats) -> tuple[float, float]:
    """Fill `into[residual, point]`. `zero` is where the value 0 lies, or NaN if ratios make no sense.

    Returns the mean error of the smooth profile after its quick and after its slow residual, which judge its shape.
    """
    from_fast = from_robust = from_smooth = from_smooth_long = seen = quick_errors = slow_errors = np.float32(0)
    height = expected_height = long_height = long_expected_height = np.float32(0)
    one, floor = np.float32(1), np.float32(zero if zero == zero else -1e6)
    reach = robust_reach = np.float32(3)
    for point in range(len(values)):
        if expected[READ, point]:
            value, smooth, seen = values[point] + TINY, expected[SMOOTH, point], seen + one
            young = one / seen
            from_fast += max(np.float32(0.07), young) * (value - expected[FAST, point] - from_fast)
            quick_errors += abs(value - smooth - from_smooth)
            from_smooth += max(np.float32(0.35), young) * (value - smooth - from_smooth)
            pull = min(max(value - expected[ROBUST, point] - from_robust, -robust_reach), robust_reach)
            from_robust += max(np.float32(0.14), young) * pull
            robust_reach += np.float32(0.15) * (np.float32(1.6) * abs(pull) + np.float32(0.02) - robust_reach)
            pull = value - smooth - from_smooth_long
            pull = min(max(pull, -reach), reach) if seen > 4 else pull
            slow_errors += abs(pull)
            from_smooth_long += max(np.float32(0.025), young) * pull
            reach += max(np.float32(0.06), young) * (np.float32(2) * abs(pull) + np.float32(0.02) - reach)
            height += np.float32(0.3) * (value - floor + TINY - height)
            expected_height += np.float32(0.3) * (abs(expected[SLOW, point] - floor) + TINY - expected_height)
            long_height += np.float32(0.04) * (value - floor + TINY - long_height)
            long_expected_height += np.float32(0.04) * (abs(smooth - floor) + TINY - long_expected_height)
        into[FROM_FAST, point], into[FROM_ROBUST, point] = from_fast, from_robust
        into[FROM_SMOOTH, point], into[FROM_SMOOTH_LONG, point] = from_smooth, from_smooth_long
        into[RATIO, point] = min((height + one) / (expected_height + one), np.float32(6))
        into[LONG_RATIO, point] = min((long_height + one) / (long_expected_height + one), np.float32(6))
    return float(quick_errors / max(seen, one)), float(slow_errors / max(seen, one))
