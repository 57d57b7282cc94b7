"""Synthetic series with a plain structure: lines, counters, growth, clean cycles, and one event in calm data."""

import numpy as np
from numpy.random import Generator

from strategies.compiled import Floats
from strategies.memory import DAY
from training import signals
from training.signals import drifting, holding, log_uniform

CADENCES = (1, 10, 15, 60, 60, 60, 300, 900, 3600, 3600, DAY, DAY)


def structural_series(rng: Generator) -> tuple[Floats, Floats, int | None]:
    """Times, values, and the row of its event if it has one."""
    cadence = float(rng.choice(CADENCES))
    size = int(log_uniform(rng, 60, 3000) if rng.random() < 0.75 or cadence > 3600 else log_uniform(rng, 5000, 45_000))
    times = DAY * float(rng.integers(15_000, 20_000)) + cadence * np.arange(size)
    rows, noise = np.arange(size, dtype=float), rng.standard_normal(size)
    if rng.random() < 0.15:
        noise = rng.uniform(-1.7, 1.7, size)
    kind, event = rng.random(), None
    if kind < 0.24:
        wobble = log_uniform(rng, 1e-5, 0.1) * size * noise * (rng.random() < 0.9)
        if rng.random() < 0.3:
            wobble += log_uniform(rng, 1e-3, 0.1) * size * _clean_cycle(rng, times, cadence)
        if rng.random() < 0.3:
            wobble += log_uniform(rng, 1e-4, 0.03) * size * drifting(rng, size, log_uniform(rng, 3, size))
        values = rng.choice([1, 1, -1]) * (rows - size / 2) + wobble + size * rng.choice([0, 0.3, 0.5, 1, 5])
        values = np.maximum(values, 0) if rng.random() < 0.4 else values
    elif kind < 0.48:
        values, event = _counter(rng, times, cadence)
    elif kind < 0.57:
        growth = rng.choice([1, 1, 1, -1]) * log_uniform(rng, 0.5, 9) * rows / size
        values = np.exp(growth + log_uniform(rng, 1e-4, 0.08) * (noise if rng.random() < 0.6 else 0.3 * noise.cumsum()))
    elif kind < 0.72:
        weekends = np.where((times // DAY + 3) % 7 >= 5, rng.uniform(0, 1) if rng.random() < 0.4 else 1, 1)
        values = weekends * _clean_cycle(rng, times, cadence) + log_uniform(rng, 0.003, 0.5) * noise
        values += rng.choice([0, 3, 10])
        if size * cadence > 400 * DAY:
            values += log_uniform(rng, 0.5, 5) * np.cos(2 * np.pi * (times / (365.25 * DAY) + rng.random()))
    elif kind < 0.84:
        values = noise + rng.choice([0, 5, 25, 1000])
    else:
        values, event = _event(rng, noise)
    return times, values, event


def _clean_cycle(rng: Generator, times: Floats, cadence: float) -> Floats:
    if cadence < DAY and rng.random() < 0.6:
        return signals.periodic_shape(rng, (times / DAY + rng.random()) % 1, DAY / cadence)
    period = 7 if cadence == DAY else round(log_uniform(rng, 3, 200))
    return signals.periodic_shape(rng, (np.arange(len(times)) % period + 0.5) / period, period)


def _counter(rng: Generator, times: Floats, cadence: float) -> tuple[Floats, int | None]:
    size = len(times)
    rate = np.full(size, log_uniform(rng, 0.1, 1000))
    if rng.random() < 0.5:
        rate *= np.exp(log_uniform(rng, 0.02, 0.8) * signals.many_scales(rng, size))
    if rng.random() < 0.35:
        rate *= 1 + log_uniform(rng, 0.1, 3) * np.abs(_clean_cycle(rng, times, cadence))
    totals = rng.poisson(rate).cumsum() + rng.choice([0, 0, 10]) * rate.sum()
    if rng.random() < 0.65:
        return totals, None
    resets = rng.integers(size // 3, size, rng.choice([1, 1, 1, 2, 4, 8]))
    return totals - holding(totals - totals[0], np.isin(np.arange(size), resets)) - totals[0], int(resets.min())


def _event(rng: Generator, noise: Floats) -> tuple[Floats, int]:
    """A lone outlier, a short excursion, a lasting shift, or the start or end of a plateau."""
    size = len(noise)
    if rng.random() < 0.3:
        noise = signals.unit_size(signals.relaxing(noise, log_uniform(rng, 0.5, 30)))
    at, jump = int(rng.integers(size // 3, size - 8)), rng.choice([1, 1, -1]) * log_uniform(rng, 5, 3000)
    values, kind = noise + rng.choice([0, 10, 100]), rng.random()
    if kind < 0.6:
        values[at] += jump
    elif kind < 0.67:
        values[at : at + round(log_uniform(rng, 2, 12))] += jump
    elif kind < 0.85:
        values[at:] += jump
    else:
        values[slice(at) if kind < 0.95 else slice(at, None)] = values.mean() + rng.choice([0, jump])
    return values, at
