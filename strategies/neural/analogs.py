"""Finds earlier moments that resemble the present one."""

import numpy as np

from strategies.compiled import Floats, Integers, vector_kernel
from strategies.neural.tracks import CHANGE, MEAN_4, MEAN_33, SLOPE_FAST, SLOPE_SLOW, VALUE, VOLATILITY
from strategies.numerics import ascending_order

SEARCHED = 1024
KEPT = 48
PATTERN = 24
BY_STATE, BY_MOTION, BY_PATTERN = 0, 1, 2


@vector_kernel
def find_analogs(tracks: Floats) -> Integers:
    """The most similar earlier points, best first: by level and motion, by motion alone, and by whole pattern."""
    count = tracks.shape[1]
    start = max(count - SEARCHED, 0)
    size = count - 1 - start
    distances = np.zeros((3, size), np.float32)
    for track, by_state, by_motion in (
        (VALUE, 3.0, 0.0),
        (MEAN_4, 1.0, 0.0),
        (MEAN_33, 0.3, 0.0),
        (CHANGE, 0.7, 1.0),
        (SLOPE_FAST, 2.0, 3.0),
        (SLOPE_SLOW, 2.0, 6.0),
        (VOLATILITY, 1.0, 3.0),
    ):
        past, now = tracks[track, start:], tracks[track, count - 1]
        state, motion = distances[BY_STATE], distances[BY_MOTION]
        for index in range(size):
            apart = abs(past[index] - now)
            state[index] += np.float32(by_state) * apart
            motion[index] += np.float32(by_motion) * apart
    for lag in range(min(PATTERN, count // 4)):
        skipped = max(lag - start, 0)
        past, now = tracks[VALUE, start + skipped - lag :], tracks[VALUE, count - 1 - lag]
        pattern, weight = distances[BY_PATTERN, skipped:], np.float32(1 / (1 + lag / 4))
        for index in range(size - skipped):
            pattern[index] += weight * abs(past[index] - now)
        for index in range(skipped):
            distances[BY_PATTERN, index] += weight * abs(tracks[VALUE, 0] - now)

    analogs = np.full((3, KEPT), count)
    for kind in range(3):
        closest = _closest(distances[kind])
        for place in range(min(KEPT, len(closest))):
            analogs[kind, place] = start + closest[place]
    return analogs


@vector_kernel
def _closest(distances: Floats) -> Integers:
    """About KEPT of the smallest, in order. A sample sets the cut-off, which spares sorting them all."""
    size = len(distances)
    for index in range(size):
        distances[index] += np.float32(1e-5) * np.float32(size - index) * (distances[index] + np.float32(1))
    sample = np.empty(min(size, 96), np.float32)
    for index in range(len(sample)):
        sample[index] = distances[scattered(index, len(sample), size)]
    cut_off = sample[ascending_order(sample)[min(3 * KEPT * len(sample) // (2 * size), len(sample) - 1)]]
    chosen, found = np.empty(size + 1, np.uint32), np.uint64(0)
    for age in range(size):
        at = np.uint64(size - 1 - age)
        chosen[found] = at
        found += np.uint64(distances[at] <= cut_off)
    near = np.empty(len(chosen[:found][: 3 * KEPT]), np.float32)
    for place in range(len(near)):
        near[place] = distances[chosen[place]]
    order = ascending_order(near)
    for place in range(len(near)):
        order[place] = chosen[order[place]]
    return order


@vector_kernel
def scattered(index: int, count: int, size: int) -> int:
    """One of `count` positions spread over `size`. An irrational stride cannot lock on to a cycle."""
    return int(index * 0.6180339887 % 1 * size) if size > count else index
