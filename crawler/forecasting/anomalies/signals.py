"""The signals of abnormality, and the threshold that each learns from the stream's own extremes."""

from typing import Any

import numpy as np

from crawler.forecasting.anomalies.cycle import robust_mean
from strategies.compiled import kernel

JUMP_UP, JUMP_DOWN, SHIFT, LONG_SHIFT, HIGHEST, LOWEST, OFF_CYCLE, LONG_OFF_CYCLE, VARIATION, DISTANCE = range(10)
"""DISTANCE, from the level, raises no alert. It keeps HIGHEST and LOWEST from doing so on a trend."""

RATE, OVER_TYPICAL, OVER_RECORD, OVER_RECURRING, BLOCK = range(5)
CONSTANTS = np.array(
    [
        # The smoothing rate; a threshold's three margins; the points in a block.
        (1, 2.74, 1.12, 1.88, 74),
        (1, 2.74, 1.12, 1.88, 74),
        (0.24, 2.9, 1.32, 1.55, 74),
        (0.029, 2.9, 1.07, 1.73, 181),
        (1, 0, 1.03, 1.53, 74),
        (1, 0, 1.03, 1.53, 74),
        (0.55, 3.28, 1.3, 2.0, 181),
        (0.036, 4.33, 1.16, 2.45, 181),
        (0.052, 4.97, 1.34, 2.43, 74),
        (1, 2.6, 0, 0, 74),
    ]
)
PEAKS = 10
MEMORY_POINTS, MEMORY_SECONDS = 10_000, 8 * 86400.0
"""Peaks are remembered for the longer of these."""
RECURRING_POINTS = 2700
"""A peak is a recurring one if it comes about once in this many points."""
NEVER_MOVED = 1e-300

SIGNAL = np.dtype(
    [
        ("value", "f8"),
        ("threshold", "f8"),
        ("points", "i8"),  # outside incidents
        ("blocks", "i8"),
        ("block_points", "i8"),
        ("block_peak", "f8"),
        ("block_total", "f8"),
        ("typical_peak", "f8"),
        ("typical_size", "f8"),
        ("peaks", "f8", PEAKS),  # of blocks and of incidents, the greatest first
        ("peak_counts", "i8", PEAKS),  # the stream's count of points at each
    ]
)


def new_signals() -> np.ndarray:
    signals = np.zeros(len(CONSTANTS), SIGNAL)
    signals["threshold"] = np.inf
    return signals


@kernel
def ratio(signal: Any, index: int, new: float) -> float:
    """Take a new reading, and give the signal over its threshold; zero if the reading itself no longer supports it."""
    signal.value += CONSTANTS[index, RATE] * (new - signal.value)
    size = max(signal.value, 0.0) if index == VARIATION else abs(signal.value)
    signal.block_peak = max(signal.block_peak, size)
    return size / signal.threshold if new * np.sign(signal.value) >= 0.5 * size else 0.0


@kernel
def learn_normal(signal: Any, index: int, count: int, gap: float, tick: float) -> None:
    """Count a point outside any incident."""
    signal.points, signal.block_points = signal.points + 1, signal.block_points + 1
    signal.block_total += max(signal.value, 0.0) if index == VARIATION else abs(signal.value)
    if signal.block_points >= CONSTANTS[index, BLOCK] // (2 if gap >= 1800 else 1):
        signal.blocks += 1
        most = 2.0 if signal.blocks > 2 else np.inf
        # For normal noise this is about the block's peak; a jump has a size on half the points.
        size = (6 if index <= JUMP_DOWN else 3) * signal.block_total / signal.block_points
        signal.typical_peak = robust_mean(signal.typical_peak, signal.block_peak, signal.blocks, 0.01, most)
        signal.typical_size = robust_mean(signal.typical_size, size, signal.blocks, 0.01, most)
        signal.block_points = 0
        _add_peak(signal, index, signal.block_peak, count, gap, tick)


@kernel
def learn_incident(signal: Any, index: int, count: int, gap: float, tick: float) -> None:
    """Count a whole incident as one peak, however long it lasted."""
    signal.value, signal.block_points = 0.0, 0
    _add_peak(signal, index, signal.block_peak, count, gap, tick)


@kernel
def forget(signal: Any) -> None:
    signal.value, signal.threshold, signal.typical_peak, signal.typical_size = 0.0, np.inf, 0.0, 0.0
    signal.points, signal.blocks, signal.block_peak = 0, 0, 0.0
    for place in range(PEAKS):
        signal.peaks[place] = 0.0


@kernel
def _add_peak(signal: Any, index: int, peak: float, count: int, gap: float, tick: float) -> None:
    """Remember a peak, and set the threshold: above the record, or well above the recurring peaks if that is less.

    The first finds what a wild stream has never done, and the second a repeat of an earlier incident. Both are held
    above the noise, where records are broken by chance.
    """
    signal.block_peak = signal.block_total = 0.0
    memory, kept = max(MEMORY_POINTS, MEMORY_SECONDS / gap), 0
    peaks, counts = signal.peaks, signal.peak_counts
    for place in range(PEAKS):
        earlier, peaks[place] = peaks[place], 0.0
        if count - counts[place] < memory:
            peaks[kept], counts[kept], kept = earlier, counts[place], kept + 1
    place = PEAKS - 1
    if peak > peaks[place]:
        while place and peaks[place - 1] < peak:
            peaks[place], counts[place] = peaks[place - 1], counts[place - 1]
            place -= 1
        peaks[place], counts[place] = peak, count
    if signal.blocks < 2:
        return
    rank = min(max(min(signal.points, memory) / RECURRING_POINTS - 0.38, 0.0), PEAKS - 2.0, signal.blocks / 2 - 1)
    lesser = peaks[int(rank) + 1]
    recurring = lesser + (1 - rank % 1) * min(peaks[int(rank)] - lesser, lesser)  # one incident must not weigh much
    # A quick stream has more chances of a false alarm in a week, and a young one a less certain estimate.
    pace, youth = 300 / gap, 1 + 0.33 / signal.blocks
    typical = signal.typical_peak**0.8 * min(signal.typical_size, signal.typical_peak) ** 0.2
    noise = CONSTANTS[index, OVER_TYPICAL] * max(typical, tick * np.sqrt(CONSTANTS[index, RATE])) * pace**0.05 * youth
    extreme = min(CONSTANTS[index, OVER_RECORD] * peaks[0] * pace**0.35, CONSTANTS[index, OVER_RECURRING] * recurring)
    signal.threshold = max(extreme, noise, NEVER_MOVED)
