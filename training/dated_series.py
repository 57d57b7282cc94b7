"""Synthetic series of days, weeks, months, quarters and years: short, with trends, seasons and events."""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from strategies.compiled import Floats
from strategies.memory import DAY
from training import signals
from training.signals import drifting, log_uniform, shocks, unit_size

UNITS = (("D", 1, 365.25, 1500), ("D", 7, 52.18, 700), ("M", 1, 12, 260), ("M", 3, 4, 110), ("M", 12, 1, 60))
"""NumPy's unit, how many of it lie between points, the points in a year, and the most points."""


def dated_series(rng: Generator) -> tuple[Floats, Floats, Floats]:
    """Times, values, and the days that the forecaster is told are holidays."""
    unit, every, per_year, most = UNITS[rng.choice(len(UNITS), p=(0.34, 0.14, 0.32, 0.14, 0.06))]
    size = int(most * rng.uniform(0.35, 1))
    first = np.datetime64(int(rng.integers(0, 12_000)), "D").astype(f"datetime64[{unit}]")
    dates = (first + every * np.arange(size)).astype("datetime64[D]") - int(unit == "M" and rng.random() < 0.3)
    days, holidays = dates.astype(int), np.empty(0, int)
    noise_size = log_uniform(rng, 0.004, 0.25) if rng.random() < 0.95 else 1e-6
    level = _trend(rng, size, per_year, noise_size)
    if per_year > 1 and rng.random() < 0.7:
        level += log_uniform(rng, 0.015, 0.45) * _yearly(rng, dates, per_year)
    kept = np.ones(size, bool)
    if per_year > 300:
        holidays = days[np.isin(days * 366 // 365.25 % 366, rng.integers(366, size=rng.choice([0, 4, 10])))]
        weekdays = np.where(np.isin(days, holidays), 6, (days + 3) % 7)
        level += _weekly(rng, weekdays) * (rng.random() < 0.7) + _monthly(rng, dates) * (rng.random() < 0.22)
        kept = weekdays < 5 if rng.random() < 0.2 else kept
    noise = shocks(rng, size) if rng.random() < 0.5 else rng.standard_normal(size)
    if rng.random() < 0.55:
        noise = lfilter([1, rng.uniform(-0.3, 0.5)], [1, -rng.uniform(-0.2, 0.9)], noise)
    level += noise_size * noise / noise.std()
    if rng.random() < 0.25:
        level += (rng.random(size) < log_uniform(rng, 0.003, 0.05)) * rng.normal(0, 6 * noise_size, size)
    level = (level - level.mean()).clip(-12, 12)
    link = rng.random()
    if link < 0.14:
        shape = log_uniform(rng, 0.5, 100)
        values = rng.poisson(log_uniform(rng, 0.15, 200) * np.exp(level) * rng.gamma(shape, 1 / shape, size)).astype(
            float
        )
    elif link < 0.65:
        values = np.exp(level)
    else:
        values = level + (0 if link > 0.92 else log_uniform(rng, 0.1, 3) - level.min())
    told = holidays[: len(holidays) * (rng.random() < 0.4)]
    return (DAY * days.astype(float))[kept], values[kept], told.astype(float)


def _trend(rng: Generator, size: int, per_year: float, noise_size: float) -> Floats:
    """Steady growth, growth that changes, a random walk and shifts, each perhaps absent."""
    yearly = rng.normal(0.04, 0.08) * rng.choice([0, 0.3, 1, 1, 2]) * np.ones(size)
    if rng.random() < 0.65:
        yearly += log_uniform(rng, 0.005, 0.15) * drifting(rng, size, per_year * log_uniform(rng, 0.3, 10))
    moves = yearly / per_year * (5 if noise_size < 1e-5 and rng.random() < 0.5 else 1)
    if noise_size > 1e-5 and rng.random() < 0.8:
        moves += (
            noise_size * log_uniform(rng, 0.05, 4 if per_year < 300 else 2) * shocks(rng, size) / (1 + 5 * noise_size)
        )
    if rng.random() < 0.2:
        moves += (rng.random(size) < 2 / size) * rng.normal(0, 5 * noise_size + 0.05, size)
    return signals.relaxing(moves, 1e9 if rng.random() < 0.7 else per_year * log_uniform(rng, 0.3, 10))


def _yearly(rng: Generator, dates: np.ndarray, per_year: float) -> Floats:
    """A pattern of unit size that changes slowly."""
    cells = round(per_year) if per_year < 20 else 366
    since = dates.astype("datetime64[M]").astype(int) % 12 * cells // 12
    if per_year > 20:
        since = (dates - dates.astype("datetime64[Y]")).astype(int)

    def pattern() -> Floats:
        table = gaussian_filter1d(rng.standard_normal(cells), cells * log_uniform(rng, 0.025, 0.2), mode="wrap")
        table = unit_size(table)
        for cell in rng.integers(cells, size=rng.choice([0, 0, 1, 3])):
            table[np.arange(cell, cell + 1 + int(cells / 60 * rng.random())) % cells] += rng.normal(0.5, 2)
        return table[since] if rng.random() < 0.95 else unit_size(since.astype(float))

    change = log_uniform(rng, 0.01, 0.6) * drifting(rng, len(dates), per_year * log_uniform(rng, 2, 15))
    size = np.exp(log_uniform(rng, 0.01, 0.3) * drifting(rng, len(dates), per_year * log_uniform(rng, 1, 10)))
    return pattern() if rng.random() < 0.25 else size * (pattern() + change * pattern())


def _weekly(rng: Generator, weekdays: Floats) -> Floats:
    table = rng.standard_normal(7) * log_uniform(rng, 0.05, 1) + rng.normal(-0.5, 1) * (np.arange(7) >= 5)
    change = np.exp(log_uniform(rng, 0.01, 0.4) * drifting(rng, len(weekdays), log_uniform(rng, 20, 300)))
    return log_uniform(rng, 0.03, 0.8) * table[weekdays] * change


def _monthly(rng: Generator, dates: np.ndarray) -> Floats:
    """Pay days, month ends, or a rise through the month."""
    months = dates.astype("datetime64[M]")
    since, until = (dates - months).astype(int), (months + 1 - dates).astype(int)
    effects = (until == 1, since == 0, since == rng.integers(28), until <= rng.integers(2, 5), since / 30)
    return sum(rng.lognormal(-0.7, 0.8) * effects[kind] for kind in rng.integers(len(effects), size=rng.integers(1, 3)))
