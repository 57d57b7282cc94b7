"""Short synthetic streams like the game's: prices, counts, telemetry, physical systems and random draws."""

import numpy as np
from numpy.random import Generator

from strategies.compiled import Floats
from training import signals
from training.signals import drifting, holding, log_uniform, shocks, unit_size

CADENCES = (10, 30, 60, 60, 60, 90, 120, 180, 300, 300, 300, 300, 600, 900, 900, 1200, 1800, 3600, 3600, 86400)


def stream(rng: Generator, size: int) -> tuple[Floats, Floats]:
    """Times and values; somewhat fewer than `size` where rows go missing."""
    cadence = float(rng.choice(CADENCES))
    makers = (_price, _measurement, _count, _physical, _lottery, _machine)
    values = makers[rng.choice(6, p=(0.16, 0.37, 0.17, 0.12, 0.08, 0.10))](rng, size, cadence)
    if rng.random() < 0.05:
        values = holding(values, ~signals.switch(rng, size, log_uniform(rng, 200, 1500), log_uniform(rng, 3, 100)))
    kept = np.ones(size, bool)
    if rng.random() < 0.15:
        kept = rng.random(size) > log_uniform(rng, 0.003, 0.5) * np.exp(drifting(rng, size, 100)).clip(0, 1.5)
    if rng.random() < 0.06:
        kept &= ~signals.switch(rng, size, log_uniform(rng, 200, 1000), log_uniform(rng, 5, 100))
    return (cadence * np.arange(size))[kept], values[kept]


def _price(rng: Generator, size: int, cadence: float) -> Floats:
    moves = shocks(rng, size)
    if rng.random() < 0.4:
        moves += (rng.random(size) < log_uniform(rng, 0.001, 0.01)) * rng.normal(0, log_uniform(rng, 3, 15), size)
    if rng.random() < 0.4:
        moves[1:] += rng.normal(0, 0.12) * moves[:-1]
    if rng.random() < 0.17:
        return moves
    level = signals.relaxing(moves, log_uniform(rng, 200, 1e6)) + log_uniform(rng, 200, 2e4)
    if rng.random() < 0.5:
        level += log_uniform(rng, 0.05, 1.5) * holding(
            rng.choice([-1.0, 1.0], size), rng.random(size) < rng.uniform(0.3, 1)
        )
    tick = log_uniform(rng, 0.002, 3)
    ticks = np.round(level / tick)
    if rng.random() < 0.3:
        # Traders like round numbers.
        coarse = rng.choice([5, 10, 100])
        ticks = (
            np.where(rng.random(size) < rng.uniform(0.05, 0.5), np.round(ticks / coarse) * coarse, ticks)
            if coarse * tick < 2
            else ticks
        )
    if rng.random() < 0.45:
        # Small moves leave the last trade's price standing.
        eager = np.abs(moves) * log_uniform(rng, 1, 10) + rng.uniform(0.05, 0.7)
        ticks = holding(ticks, rng.random(size) < eager)
    return ticks / 100


def latent(rng: Generator, size: int, cadence: float) -> Floats:
    """A hidden level, of unit size."""
    wander = (signals.many_scales, signals.walk, signals.smooth, signals.ramps, signals.ringing)
    level = wander[rng.choice(5, p=(0.43, 0.1, 0.28, 0.14, 0.05))](rng, size)
    day = 86400 / cadence
    if rng.random() < (0.75 if 4 <= day <= 100 else 0.55):
        by_the_clock = 4 <= day <= 1500 and rng.random() < 0.85
        period = day if by_the_clock else 7 if day == 1 else log_uniform(rng, 3, 400)
        period = round(period) if rng.random() < 0.7 else period
        level = log_uniform(rng, 0.05, 2.5) * level + signals.cycle(
            rng, size, period, by_the_clock and rng.random() < 0.6
        )
    if cadence <= 900 and rng.random() < 0.12:
        level += log_uniform(rng, 0.02, 0.5) * signals.cycle(
            rng, size, max(rng.choice([900, 1800, 3600]) // cadence, 2), False
        )
    if rng.random() < 0.18:
        level += log_uniform(rng, 0.3, 4) * signals.regimes(rng, size, log_uniform(rng, 40, 1000))
    if rng.random() < 0.08:
        level += rng.normal(0, 5) * np.arange(size) / size
    return unit_size(level)


def _measurement(rng: Generator, size: int, cadence: float) -> Floats:
    level = latent(rng, size, cadence)
    if rng.random() < 0.75:
        noise = shocks(rng, size)
        if rng.random() < 0.4:
            noise = unit_size(signals.relaxing(noise, log_uniform(rng, 0.5, 5)))
        level = level + log_uniform(rng, 0.01, 3) * noise
    level, link = unit_size(level), rng.random()
    if link < 0.3:
        level = np.exp(rng.uniform(0.15, 1.1) * level.clip(-6, 6))
    elif link < 0.42:
        level = np.maximum(level + rng.uniform(-0.7, 1.5), 0) ** rng.uniform(1, 2) + rng.choice([0, 0, 0.5, 3])
    elif link < 0.52:
        level = 1 / (1 + np.exp(-(log_uniform(rng, 0.7, 3) * level + rng.normal(0, 1.2)).clip(-30, 30)))
    elif link < 0.56:
        level = (log_uniform(rng, 0.1, 0.8) * level + rng.random()) % 1
    else:
        level = level + rng.choice([0, 4, 10, 100])
    if rng.random() < 0.25:
        level = level + rng.choice([1, 1, 1, -1]) * log_uniform(rng, 0.5, 15) * level.std() * signals.spikes(rng, size)
    return recorded(rng, level)


def _count(rng: Generator, size: int, cadence: float) -> Floats:
    log_rate = log_uniform(rng, 0.05, 1.3) * latent(rng, size, cadence).clip(-5, 5)
    rate = log_uniform(rng, 0.1, 2000) * np.exp(log_rate)
    if rng.random() < 0.35:
        rate *= 1 + log_uniform(rng, 0.3, 8) * np.abs(signals.spikes(rng, size))
    if rng.random() < 0.7:
        shape = log_uniform(rng, 0.8, 300)
        rate *= rng.gamma(shape, 1 / shape, size)
    counts = rng.poisson(np.minimum(rate, 1e9)).astype(float)
    if rng.random() < 0.12:
        width = rng.integers(2, 9)
        counts = np.round(np.convolve(counts, np.ones(width) / width, "same"))
    return _sticky(rng, counts) if rng.random() < 0.15 else counts


def _physical(rng: Generator, size: int, cadence: float) -> Floats:
    kind = rng.random()
    if kind < 0.18:
        level = signals.ramps(rng, size) + rng.choice([0, 5])
    elif kind < 0.5:
        level = signals.smooth(rng, size) + rng.choice([0, 5])
    elif kind < 0.6:
        level = signals.ringing(rng, size)
    elif kind < 0.85:
        level = signals.episodes(rng, size)
    else:
        # Something that chases a set point.
        memory = log_uniform(rng, 3, 100)
        level = signals.relaxing(signals.regimes(rng, size, memory * log_uniform(rng, 1, 8)), memory) / memory
    if rng.random() < 0.75:
        noise = log_uniform(rng, 0.01, 3) * np.abs(np.diff(level)).mean() * shocks(rng, size)
        level = level + noise * (np.sqrt(np.abs(level) / np.abs(level).mean()) if rng.random() < 0.3 else 1)
    return recorded(rng, level)


def _lottery(rng: Generator, size: int, cadence: float) -> Floats:
    if rng.random() < 0.5:
        draws = (rng.standard_normal(size), rng.standard_normal(size), rng.random(size), rng.exponential(1, size))
        return recorded(rng, draws[rng.integers(4)] + rng.choice([0, 0, 20]), stickiness=0.05)
    if rng.random() < 0.3:
        # Nothing happens, nearly always.
        busy = signals.switch(rng, size, log_uniform(rng, 50, 2000), log_uniform(rng, 1, 40))
        return rng.choice([0, 10]) + busy * (1 + np.round(log_uniform(rng, 0.1, 5) * np.abs(drifting(rng, size, 4))))
    faces = rng.choice([2, 2, 3, 4, 6, 6, 12])
    labels = np.arange(faces, dtype=float) if rng.random() < 0.7 else rng.normal(0, 1, faces).round(3)
    values = rng.choice(labels, size, p=rng.dirichlet(np.full(faces, rng.choice([0.7, 3, 1000]))))
    return holding(values, rng.random(size) < log_uniform(rng, 0.02, 1)) if rng.random() < 0.45 else values


def _machine(rng: Generator, size: int, cadence: float) -> Floats:
    """An idle level, with bursts, timed jobs and spells of activity."""
    level = np.ones(size) * rng.choice([0, 1, 1])
    level *= 1 + log_uniform(rng, 0.005, 0.3) * (shocks(rng, size) + rng.uniform(0, 1.5) * latent(rng, size, cadence))
    parts = rng.random(3) < (0.6, 0.45, 0.3)
    if parts[0] or not parts.any():
        level += log_uniform(rng, 0.1, 20) * np.abs(signals.spikes(rng, size))
    if parts[1]:
        by_the_clock = round(rng.choice([1800, 3600, 3600, 86400, 86400, 86400]) / cadence)
        period = by_the_clock if 2 <= by_the_clock <= 800 else round(log_uniform(rng, 2, 100))
        level += log_uniform(rng, 0.1, 100) * signals.timetable(rng, size, period)
    if parts[2]:
        active = signals.switch(rng, size, log_uniform(rng, 10, 600), log_uniform(rng, 5, 400))
        level += (
            active * log_uniform(rng, 0.3, 20) * np.exp(log_uniform(rng, 0.03, 0.7) * signals.many_scales(rng, size))
        )
    return recorded(rng, np.maximum(level, 0))


def recorded(rng: Generator, level: Floats, stickiness: float = 0.22) -> Floats:
    """As an instrument would give it: rounded, perhaps converted to other units, perhaps slow to update."""
    if rng.random() < 0.65:
        moves = np.abs(np.diff(level))
        tick = (moves.mean() + 1e-9) * (
            log_uniform(rng, 0.3, 8) if rng.random() < 0.45 else log_uniform(rng, 0.003, 0.3)
        )
        if rng.random() < 0.15:
            tick = (level.std() + 1e-9) * log_uniform(rng, 0.15, 2)
        level = np.round(level / tick)
        if rng.random() < 0.1:
            level = np.round(level * rng.uniform(3, 40))
        elif rng.random() < 0.05:
            level = level * 30 + rng.choice([0, 0, 1, 2], len(level))
    return _sticky(rng, level) if rng.random() < stickiness else level


def _sticky(rng: Generator, values: Floats) -> Floats:
    size = len(values)
    if rng.random() < 0.45:
        every = rng.uniform(1.1, 5) if rng.random() < 0.6 else rng.integers(2, 13)
        return holding(values, np.diff(np.arange(size + 1) // every) > 0)
    return holding(values, rng.random(size) < rng.uniform(0.15, 0.95))
