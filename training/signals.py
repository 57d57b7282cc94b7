"""The ingredients of synthetic series. Each gives a signal of about unit size."""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from strategies.compiled import Floats


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """Log-uniform."""
    return low * (high / low) ** rng.random()


def unit_size(signal: Floats) -> Floats:
    return (signal - signal.mean()) / (signal.std() + 1e-12)


def relaxing(shocks: Floats, memory: float) -> Floats:
    """Each shock fades over `memory` points."""
    return lfilter([1], [1, -np.exp(-1 / memory)], shocks)


def drifting(rng: Generator, size: int, memory: float) -> Floats:
    """Stationary, with variance 1."""
    shocks = rng.standard_normal(size) * np.sqrt(1 - np.exp(-2 / memory))
    shocks[0] = rng.standard_normal()
    return relaxing(shocks, memory)


def holding(values: Floats, renewed: np.ndarray) -> Floats:
    """Each value stands until the next renewal."""
    return values[np.maximum.accumulate(np.where(renewed, np.arange(len(values)), 0))]


def regimes(rng: Generator, size: int, length: float) -> Floats:
    """Levels that change now and then: each drawn afresh, or a jump from the last."""
    changes = rng.random(size) < 1 / length
    levels = rng.standard_normal(changes.sum() + 1)
    if rng.random() < 0.5:
        levels = levels.cumsum() / max(len(levels) / 6, 1) ** 0.5
    return levels[changes.cumsum()]


def switch(rng: Generator, size: int, off: float, on: float) -> np.ndarray:
    """On and off in turn, for these mean lengths."""
    shape = rng.choice([0.6, 1, 1, 4])
    pairs = int(2 * size / (off + on)) + 8
    lengths = np.ceil(rng.gamma(shape, np.tile([off, on], pairs) / shape) + 1e-9).astype(int)
    return np.resize(np.repeat(np.tile([False, True], pairs), lengths), size)


def shocks(rng: Generator, size: int) -> Floats:
    """Noise, often heavy-tailed, skewed or of changing volatility."""
    noise = rng.standard_normal(size) if rng.random() < 0.35 else rng.standard_t(log_uniform(rng, 2.3, 15), size)
    if rng.random() < 0.12:
        # Mostly tiny moves, with jumps in between.
        noise *= np.where(rng.random(size) < rng.uniform(0.05, 0.5), 1, log_uniform(rng, 0.01, 0.3))
    if rng.random() < 0.2:
        noise = noise + rng.uniform(-0.4, 0.8) * (np.abs(noise) - 0.85)
    if rng.random() < 0.6:
        mood = rng.uniform(0, 0.6) * drifting(rng, size, log_uniform(rng, 30, 600))
        mood += rng.uniform(0, 0.5) * drifting(rng, size, log_uniform(rng, 2, 30))
        if rng.random() < 0.2:
            mood += rng.uniform(0.2, 0.9) * regimes(rng, size, log_uniform(rng, 80, 800))
        noise *= np.exp(mood * (2 if rng.random() < 0.15 else 1))
    if rng.random() < 0.25:
        # Large shocks beget large shocks.
        memory = log_uniform(rng, 2, 30)
        echo = relaxing(np.abs(np.append(0, noise[:-1])), memory) / memory
        noise *= 0.4 + np.minimum(echo / echo.mean(), 6) * 0.6
    return noise / (np.abs(noise).mean() * 1.25)


def walk(rng: Generator, size: int) -> Floats:
    steps = shocks(rng, size)
    if rng.random() < 0.4:
        steps = lfilter([1], [1, -rng.normal(0.05, 0.12)], steps)
    return unit_size(steps.cumsum())


def many_scales(rng: Generator, size: int) -> Floats:
    """Wandering at several time scales, as most measured things do."""
    slope, noise = rng.uniform(0.05, 0.8), shocks(rng, size)
    memories = [log_uniform(rng, 0.7, 6), log_uniform(rng, 6, 60), log_uniform(rng, 60, 3000)]
    parts = [unit_size(relaxing(noise if rng.random() < 0.6 else shocks(rng, size), memory)) for memory in memories]
    return unit_size(
        sum(part * memory**slope * rng.uniform(0.2, 1) for part, memory in zip(parts, memories, strict=True))
    )


def smooth(rng: Generator, size: int) -> Floats:
    """Something with momentum."""
    signal, memory = shocks(rng, size + 400), log_uniform(rng, 8, 400)
    signal = relaxing(signal, memory)
    for _ in range(rng.choice([1, 1, 1, 2, 2, 3])):
        signal = relaxing(signal, memory * log_uniform(rng, 0.02, 0.7))
    return unit_size(signal[400:])


def ramps(rng: Generator, size: int) -> Floats:
    """Trends that start and stop, and long calms between them."""
    length = log_uniform(rng, 25, 400)
    slopes = holding(rng.standard_t(3, size) * (rng.random(size) < rng.uniform(0.4, 1)), rng.random(size) < 1 / length)
    level = relaxing(relaxing(slopes, log_uniform(rng, 0.3, length / 4)), length * log_uniform(rng, 0.5, 10))
    return unit_size(unit_size(level) + log_uniform(rng, 0.01, 0.4) * many_scales(rng, size))


def ringing(rng: Generator, size: int) -> Floats:
    """An autoregression with random roots, which may oscillate."""
    signal = shocks(rng, size)
    for _ in range(rng.integers(1, 3)):
        period = log_uniform(rng, 2.05, 300)
        radius = np.exp(-1 / (period * log_uniform(rng, 0.15, 15)))
        signal = lfilter([1], [1, -2 * radius * np.cos(2 * np.pi / period), radius**2], signal)
    return unit_size(signal)


def spikes(rng: Generator, size: int) -> Floats:
    """Rare bursts that decay; not centred, and mostly zero."""
    rate = log_uniform(rng, 0.002, 0.08) * np.exp(rng.uniform(0, 1.5) * drifting(rng, size, log_uniform(rng, 5, 200)))
    bursts = (rng.random(size) < rate) * rng.lognormal(0, rng.uniform(0.1, 1.2), size)
    if rng.random() < 0.25:
        bursts *= rng.choice([-1, 1], size)
    if rng.random() < 0.3:
        return holding(bursts, (bursts != 0) | (rng.random(size) < rng.uniform(0.2, 0.8)))
    signal = relaxing(bursts, log_uniform(rng, 0.1, 12))
    return relaxing(signal, log_uniform(rng, 0.3, 4)) / 2 if rng.random() < 0.3 else signal


def episodes(rng: Generator, size: int) -> Floats:
    """A shape that recurs at uneven intervals: an outbreak, or something that fills and is emptied."""
    length, uneven = log_uniform(rng, 15, 400), rng.uniform(0.02, 0.5)
    starts = np.cumsum(length * rng.lognormal(0, uneven, int(3 * size / length) + 4)) - 3 * length
    index = np.maximum(np.searchsorted(starts, np.arange(size)) - 1, 0)
    age = np.abs(np.arange(size) - starts[index]) / length
    heights = rng.lognormal(0, rng.uniform(0.02, 0.5), len(starts))[index]
    if rng.random() < 0.35:
        return heights * age ** rng.uniform(0.5, 1.5)
    peak, rise, fall = rng.uniform(0.1, 0.5), log_uniform(rng, 10, 80), log_uniform(rng, 3, 25)
    return heights * 2 / (np.exp(np.minimum(-rise * (age - peak), 50)) + np.exp(np.minimum(fall * (age - peak), 50)))


def timetable(rng: Generator, size: int, period: int) -> Floats:
    """Jobs that run at set times in each cycle, perhaps a little off or not at all; not centred."""
    signal, cycles = np.zeros(size), np.arange(-1, size // period + 1)
    shape = rng.lognormal(0, 1.3, rng.integers(1, min(period // 3, 6) + 2))
    unevenness, absence, lateness = log_uniform(rng, 0.01, 0.6), rng.uniform(0, 0.6) ** 3, rng.choice([0, 0, 0.3, 0.8])
    slips = np.cumsum(rng.random(len(cycles)) < rng.choice([0, 0, period * log_uniform(rng, 0.0005, 0.02)]))
    for start in rng.integers(period, size=round(log_uniform(rng, 0.7, 1.5 + period / 20))):
        runs = start + period * cycles + slips + rng.normal(0, lateness, len(cycles)).round().astype(int)
        heights = rng.lognormal(rng.normal(0, 0.4), unevenness, len(runs)) * (rng.random(len(runs)) > absence)
        inside = (runs >= 0) & (runs < size)
        signal[runs[inside]] += heights[inside]
    return np.convolve(signal, shape / shape.max())[:size]


def cycle(rng: Generator, size: int, period: float, weekly: bool) -> Floats:
    """A repeating shape. No two cycles are quite alike, and with `weekly` two in seven are different."""
    turns = np.arange(size) / period + rng.uniform(0, 7)
    if rng.random() < 0.5:
        turns += log_uniform(rng, 0.002, 0.04) * drifting(rng, size, period * log_uniform(rng, 0.5, 5))
    signal = periodic_shape(rng, turns % 1, period)
    if weekly:
        likeness = rng.uniform(0.2, 1)
        weekend = likeness * signal + (1 - likeness) * periodic_shape(rng, turns % 1, period)
        signal = np.where(turns % 7 >= 5, rng.uniform(0.3, 1.1) * weekend, signal)
    return signal * np.exp(log_uniform(rng, 0.02, 0.5) * drifting(rng, size, period * log_uniform(rng, 0.3, 8)))


def periodic_shape(rng: Generator, phase: Floats, period: float) -> Floats:
    """Between 0 and about 3."""
    grid, kind = np.linspace(0, 1, 257), rng.random()
    if kind < 0.5:
        orders = np.arange(1, rng.integers(2, 9))[:, None]
        sizes = rng.uniform(0.3, 1, orders.shape) / orders ** rng.uniform(0.7, 2.2)
        table = (sizes * np.cos(2 * np.pi * (orders * grid + rng.random(orders.shape)))).sum(axis=0)
    elif kind < 0.72:
        bumps = [np.exp(log_uniform(rng, 2, 60) * (np.cos(2 * np.pi * (grid - rng.random())) - 1)) for _ in range(3)]
        table = rng.dirichlet([1, 1, 1]) @ bumps
    elif kind < 0.88:
        table = (np.cos(2 * np.pi * grid) - rng.uniform(-0.5, 0.6)).clip(0, log_uniform(rng, 0.03, 2))
    else:
        slots = min(round(period), 64)
        heights = rng.random(slots) ** log_uniform(rng, 1, 30)
        return 3 * heights[(phase * slots).astype(int) % slots] / heights.max()
    return np.interp(phase, grid, 3 * (table - table.min()) / (np.ptp(table) + 1e-9))
