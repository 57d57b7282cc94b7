"""Synthetic streams of weeks to years that follow the clock: demand, weather, machines, sunlight and markets.

Memories and periods are drawn in days, so the same kinds of stream appear at every cadence.
"""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from strategies.compiled import Floats
from strategies.memory import DAY
from training import signals
from training.game_streams import latent, recorded
from training.signals import drifting, holding, log_uniform, relaxing, shocks, unit_size

CADENCES = {10: 2, 15: 2, 30: 2, 60: 15, 120: 2, 300: 22, 600: 4, 900: 7, 1800: 9, 3600: 36, 7200: 1, 21600: 2}
"""Seconds between points, and how often each is drawn."""
PHASES = np.arange(288) / 288
SUNDAY = 6


class Clock:
    """The times of one stream, and a coarser set of them on which its slow parts are drawn."""

    def __init__(self, rng: Generator) -> None:
        self.rng = rng
        odds = np.array(list(CADENCES.values()), float)
        self.cadence = float(rng.choice(list(CADENCES), p=odds / odds.sum()))
        days = rng.uniform(22, 48) if self.cadence < 1000 else rng.uniform(50, 170)
        if self.cadence >= 3600 and rng.random() < 0.13:
            days = rng.uniform(400, 1200)
        self.size = int(min(days * DAY / self.cadence, 52_000 if self.cadence >= 60 else 30_000))
        start = DAY * int(rng.integers(15_000, 20_000)) + self.cadence * int(rng.integers(DAY // self.cadence))
        self.times = start + self.cadence * np.arange(self.size)
        self.stride = max(round((300 if self.cadence >= 60 else 60) / self.cadence), 1)
        self.per_day = DAY / (self.cadence * self.stride)
        # Times are often in UTC, where the stream's own midnight is some other hour.
        offset = 0 if rng.random() < 0.5 else rng.integers(-10, 11) / 24
        self.days = self.times[:: self.stride] / DAY + offset
        self.count = len(self.days)
        dates = np.arange(int(self.days[0]) - 1, int(self.days[-1]) + 2)
        self.holidays = dates[rng.random(len(dates)) < rng.choice([0, 0.01, 0.025, 0.04])]

    def wander(self, days: float, smoothness: float = 0.0) -> Floats:
        """Of variance about 1, forgetting over so many days, and smooth over that share of them."""
        memory = max(days * self.per_day, 0.2)
        signal = drifting(self.rng, self.count, memory)
        return _averaged(_averaged(signal, memory * smoothness), memory * smoothness / 3) if smoothness else signal

    def many_scales(self, slope: float) -> Floats:
        """Wandering from minutes to weeks, the slower parts larger by their memory to the power `slope`."""
        rng, total = self.rng, np.zeros(self.count)
        for low, high in ((0.005, 0.05), (0.05, 0.5), (0.5, 4), (4, 200)):
            days = log_uniform(rng, low, high)
            memory = max(days * self.per_day, 0.2)
            if rng.random() < 0.35:
                part = relaxing(shocks(rng, self.count), memory) * np.sqrt(1 - np.exp(-2 / memory))
            else:
                part = self.wander(days, rng.choice([0, 0.1, 0.3]))
            total += part * min(days, 12) ** slope * rng.lognormal(0, 0.55)
        return (total - total.mean()) / (total.std() + 1e-12)

    def refined(self, coarse: Floats) -> Floats:
        """A slow part at every point."""
        return (
            np.interp(np.arange(self.size) / self.stride, np.arange(self.count), coarse) if self.stride > 1 else coarse
        )

    def noise(self) -> Floats:
        """At every point: mostly independent, with some memory."""
        rng = self.rng
        noise = shocks(rng, self.size) if rng.random() < 0.55 else rng.standard_normal(self.size)
        if rng.random() < 0.6:
            source = noise if rng.random() < 0.5 else rng.standard_normal(self.size)
            noise = noise + log_uniform(rng, 0.2, 2.5) * unit_size(relaxing(source, log_uniform(rng, 0.7, 25)))
        return noise / noise.std()


def long_stream(rng: Generator) -> tuple[Floats, Floats, Floats]:
    """Times, values, and the days that the forecaster is told are holidays."""
    clock = Clock(rng)
    makers = (_demand, _weather, _machine, _sunlight, _market, _unscheduled)
    maker = makers[rng.choice(len(makers), p=(0.52, 0.12, 0.19, 0.025, 0.055, 0.09))]
    values, kept = maker(clock), np.ones(clock.size, bool)
    points_a_day = DAY / clock.cadence
    if rng.random() < 0.25:
        kept &= ~signals.switch(
            rng, clock.size, points_a_day * log_uniform(rng, 3, 30), log_uniform(rng, 1, points_a_day)
        )
    if rng.random() < 0.15:
        kept &= rng.random(clock.size) > log_uniform(rng, 0.001, 0.1)
    if clock.cadence <= 3600 and rng.random() < (0.7 if maker is _market else 0.02):
        kept &= (clock.times // DAY + 3) % 7 < 5
        if rng.random() < 0.6:
            kept &= (clock.times % DAY >= 3600 * rng.integers(7, 11)) & (
                clock.times % DAY < 3600 * rng.integers(16, 19)
            )
        if maker is _market:
            values = values[np.maximum(kept.cumsum() - 1, 0)]
    return clock.times[kept], values[kept], clock.holidays[: len(clock.holidays) * (rng.random() < 0.3)].astype(float)


def _averaged(signal: Floats, memory: float) -> Floats:
    return signal[0] + relaxing(signal - signal[0], memory) * (1 - np.exp(-1 / memory)) if memory > 0.1 else signal


def _day_shape(rng: Generator) -> Floats:
    """A day of human activity, between 0 and 1: quiet at night, with waking hours and a few peaks."""
    if rng.random() < 0.25:
        table = signals.periodic_shape(rng, PHASES, 288 if rng.random() < 0.3 else 24)
    else:
        start, end = rng.normal(7.3, 1.2), rng.choice([17.5, 22.5]) + rng.normal(0, 1.3)
        awake = ((24 * PHASES - start) % 24 < end - start).astype(float)
        table = gaussian_filter1d(awake, 12 * log_uniform(rng, 0.25, 3.5), mode="wrap")
        for _ in range(rng.integers(0, 5)):
            hours = (24 * PHASES - rng.uniform(7, 23) + 12) % 24 - 12
            table += rng.normal(0.25, 0.4) * np.exp(-0.5 * (hours / log_uniform(rng, 0.5, 3.5)) ** 2)
    if rng.random() < 0.6:
        table = table + log_uniform(rng, 0.004, 0.08) * np.ptp(table) * _ripple(rng, log_uniform(rng, 0.04, 1))
    return (table - table.min()) / (np.ptp(table) + 1e-9)


def _ripple(rng: Generator, hours: float) -> Floats:
    """A random daily pattern of unit size, smooth over so many hours."""
    return unit_size(gaussian_filter1d(rng.standard_normal(288), 12 * hours, mode="wrap"))


def _routine(clock: Clock) -> Floats:
    """A daily shape between about 0 and 1 that differs by weekday and on holidays, and changes over the weeks."""
    rng, shape = clock.rng, _day_shape(clock.rng)
    week = np.tile(shape, (7, 1))
    if rng.random() < 0.72:
        likeness, height = (
            rng.beta(2, 0.8),
            rng.choice([rng.uniform(0.05, 0.7), rng.normal(0.9, 0.13), rng.normal(0.9, 0.13)]),
        )
        weekend = height * (likeness * np.roll(shape, rng.integers(0, 22)) + (1 - likeness) * _day_shape(rng))
        week[5:] = weekend
        week[5] += rng.beta(0.7, 2) * (shape - weekend)
        week[4] += rng.beta(0.7, 2) * (weekend - shape) * PHASES
        week *= 1 + log_uniform(rng, 0.005, 0.12) * rng.standard_normal((7, 1))
        week += log_uniform(rng, 0.003, 0.1) * np.array([_ripple(rng, log_uniform(rng, 0.7, 4)) for _ in range(7)])
        if rng.random() < 0.12:
            week = np.roll(week, rng.integers(1, 7), axis=0)
    days = clock.days + (
        log_uniform(rng, 0.001, 0.015) * clock.wander(log_uniform(rng, 0.3, 20), 0.2) if rng.random() < 0.6 else 0
    )
    if rng.random() < 0.12:
        # The clocks change, unknown to the forecaster.
        days = days + rng.choice([-1, 1]) / 24 * (np.arange(clock.count) > rng.integers(clock.count))
    # The day changes in the small hours, when least is going on.
    dates = np.floor(days - 0.12).astype(int)
    weekdays = np.where(np.isin(dates, clock.holidays), SUNDAY, (dates + 3) % 7)
    place = days % 1 * 288
    left, along = place.astype(int) % 288, place % 1
    routine = (1 - along) * week[weekdays, left] + along * week[weekdays, (left + 1) % 288]
    for _ in range(rng.integers(0, 4)):
        change = log_uniform(rng, 0.005, 0.09) * clock.wander(log_uniform(rng, 0.7, 30), 0.1)
        routine += change * _ripple(rng, log_uniform(rng, 0.6, 4))[left] * (0.4 + shape[left])
    routine *= np.exp(log_uniform(rng, 0.015, 0.3) * clock.wander(log_uniform(rng, 0.5, 40), rng.uniform(0.02, 0.25)))
    if rng.random() < 0.4:
        by_date = rng.standard_t(3, dates[-1] - dates[0] + 3)[dates - dates[0]]
        routine *= np.exp((log_uniform(rng, 0.01, 0.15) * by_date).clip(-1.5, 1.5))
    return routine


def _temperature(clock: Clock) -> Floats:
    """Fronts that last days, a daily swing that cloud damps, and the seasons."""
    rng, days = clock.rng, clock.days
    fronts = clock.wander(log_uniform(rng, 1, 5), rng.uniform(0.04, 0.35))
    fronts += log_uniform(rng, 0.03, 0.4) * clock.wander(log_uniform(rng, 0.05, 0.4), rng.uniform(0, 0.5))
    swing = np.cos(2 * np.pi * (days - 0.62)) + rng.uniform(0.05, 0.35) * np.cos(4 * np.pi * (days - 0.55))
    cloud = np.exp(rng.uniform(0.1, 0.6) * clock.wander(log_uniform(rng, 0.4, 3), 0.2))
    seasons = rng.uniform(0.5, 3.5) * np.cos(2 * np.pi * (days / 365.25 + rng.random()))
    return fronts + log_uniform(rng, 0.15, 2) * swing * cloud + seasons


def _sawtooth(clock: Clock, days: float) -> Floats:
    """Between 0 and about 1: it creeps up, and drops at uneven times, as when a service is restarted."""
    rng = clock.rng
    ends = np.cumsum(days * rng.lognormal(0, rng.uniform(0.02, 0.8), int(4 * np.ptp(clock.days) / days) + 6))
    ends += clock.days[0] - ends[1] * rng.random() - ends[0]
    age = np.abs(clock.days - ends[np.maximum(ends.searchsorted(clock.days) - 1, 0)]) / days
    return age ** rng.uniform(0.4, 1.1)


def _incidents(clock: Clock, values: Floats) -> Floats:
    """With a few spikes, surges and outages."""
    rng, values = clock.rng, values.copy()
    for _ in range(rng.poisson(np.ptp(clock.days) * log_uniform(rng, 0.01, 1) * min(1, 1200 / clock.cadence) ** 0.5)):
        start, length = rng.integers(clock.size), int(log_uniform(rng, 1, 1.5 + 15_000 / clock.cadence))
        own = values[start : start + length]
        fading = np.exp(-np.arange(len(own)) * rng.choice([0, 3]) / length)
        own *= 1 + fading * (rng.lognormal(-0.8, 1) if rng.random() < 0.6 else -min(rng.uniform(0.2, 1.4), 1))
    return values


def _jobs(clock: Clock) -> Floats:
    """Timed jobs; not centred."""
    rng = clock.rng
    seconds = rng.choice([600, 900, 1800, 3600, 3600, 3600, 3600, 7200, 14400, 21600, 43200, *[DAY] * 7, 7 * DAY])
    period = round(seconds / clock.cadence) if seconds >= 2 * clock.cadence else round(DAY / clock.cadence)
    if rng.random() < 0.1:
        period = round(log_uniform(rng, 3, 300))
    jobs = np.zeros(clock.size)
    shape = rng.lognormal(0, 0.7, rng.integers(1, min(period // 4, 8) + 2))
    if rng.random() < 0.3:
        shape = np.exp(-np.arange(max(round(period * log_uniform(rng, 0.01, 0.3)), 1)) / period * rng.uniform(0, 20))
    unevenness, absence, lateness = log_uniform(rng, 0.01, 0.5), rng.uniform(0, 0.7) ** 4, rng.choice([0, 0, 0, 0.3, 1])
    for start in rng.integers(period, size=round(log_uniform(rng, 0.7, 1.5 + min(period, 200) / 30))):
        runs = np.arange(start, clock.size, period)
        runs = (runs + rng.normal(0, lateness, len(runs)).round().astype(int)).clip(0, clock.size - 1)
        jobs[runs] += rng.lognormal(rng.normal(0, 0.5), unevenness, len(runs)) * (rng.random(len(runs)) > absence)
    return np.convolve(jobs, shape[:400] / shape.max())[: clock.size]


def _demand(clock: Clock) -> Floats:
    """Requests, passengers, load or latency."""
    rng = clock.rng
    routine, base = _routine(clock), log_uniform(rng, 0.03, 4)
    if rng.random() < (0.35 if clock.cadence >= 900 else 0.08):
        # Heating and cooling.
        degrees = _temperature(clock) + rng.normal(0, 1.5)
        use = np.logaddexp(0, degrees) + rng.uniform(0, 1) * np.logaddexp(0, -degrees - rng.uniform(0, 3))
        routine = routine + log_uniform(rng, 0.08, 0.8) * use * (1 + rng.uniform(0, 1) * routine)
    level = np.maximum(routine + base, 0.01)
    relative = level.std() / level.mean()
    drift = log_uniform(rng, 0.04, 1.3) * clock.many_scales(rng.uniform(0.05, 0.6))
    if rng.random() < 0.22:
        drift += log_uniform(rng, 0.1, 2) * signals.regimes(rng, clock.count, clock.per_day * log_uniform(rng, 3, 40))
    if rng.random() < 0.12:
        drift += log_uniform(rng, 0.5, 5) * _sawtooth(clock, log_uniform(rng, 1, 12))
    if rng.random() < 0.2:
        drift += rng.normal(0, 0.025) * (clock.days - clock.days[0]) * min(1, 100 / np.ptp(clock.days))
    if rng.random() < 0.2:
        events = (rng.random(clock.count) < log_uniform(rng, 0.03, 0.7) / clock.per_day) * rng.lognormal(
            0, 0.8, clock.count
        )
        fading = clock.per_day * log_uniform(rng, 0.03, 1.5)
        drift += log_uniform(rng, 0.3, 2) * _averaged(relaxing(events, fading), fading * rng.uniform(0, 0.3))
    level = clock.refined(level * np.exp((min(relative, 0.6) * drift).clip(-4, 4)))
    if clock.cadence <= 900 and rng.random() < 0.3:
        minutes = rng.choice([5, 10, 15, 30, 60, 60, 60])
        pattern = signals.periodic_shape(rng, clock.times / (60 * minutes) % 1, max(60 * minutes / clock.cadence, 1))
        level *= 1 + min(relative, 0.5) * log_uniform(rng, 0.01, 0.25) * pattern
    if rng.random() < 0.12:
        level += level.std() * log_uniform(rng, 0.1, 4) * _jobs(clock)
    if rng.random() < 0.22:
        level *= 1 + relative * log_uniform(rng, 0.2, 6) * np.abs(signals.spikes(rng, clock.size))
    if rng.random() < 0.6:
        level = _incidents(clock, level)
    if rng.random() < 0.2:
        shape = log_uniform(rng, 2, 500)
        rate = level / level.mean() * log_uniform(rng, 0.3, 3000) * rng.gamma(shape, 1 / shape, clock.size)
        return rng.poisson(rate.clip(0, 1e9)).astype(float)
    size = min(relative, 0.7) * log_uniform(rng, *((0.005, 0.5) if clock.cadence >= 900 else (0.02, 1.3)))
    scaled = size * clock.noise() * (level.mean() / (level + 0.05 * level.mean())) ** rng.choice([0, 0, 0.5, 0.5, 1])
    level = level * np.exp(scaled.clip(-4, 4)) if rng.random() < 0.6 else level * np.maximum(1 + scaled, 0)
    return recorded(rng, level, 0.02) if rng.random() < 0.35 else level


def _weather(clock: Clock) -> Floats:
    """Temperature, humidity, pollution or wind."""
    rng = clock.rng
    level = _temperature(clock) if rng.random() < 0.6 else clock.many_scales(rng.uniform(0.2, 0.7))
    if rng.random() < 0.3:
        level = level + log_uniform(rng, 0.5, 3) * _averaged(
            _sawtooth(clock, log_uniform(rng, 1.5, 7)), clock.per_day / 12
        )
    if rng.random() < 0.3:
        level = level + log_uniform(rng, 0.1, 1.5) * _routine(clock)
    level = clock.refined(unit_size(level))
    level = level + log_uniform(rng, 0.008, 0.4) * clock.noise()
    link = rng.random()
    if link < 0.35:
        level = np.exp(rng.uniform(0.3, 1.1) * level.clip(-5, 5))
    elif link < 0.5:
        level = np.minimum(4 - level, rng.uniform(4.3, 6))
    elif link < 0.6:
        level = np.maximum(level + rng.uniform(-1, 1.5), 0) ** rng.uniform(1, 2)
    else:
        level = level + rng.choice([0, 2, 5, 30])
    return recorded(rng, level, 0.06)


def _machine(clock: Clock) -> Floats:
    """An idle level, with timed jobs, bursts, spells of activity, leaks and changes of regime."""
    rng, points_a_day = clock.rng, DAY / clock.cadence
    idle = log_uniform(rng, 0.003, 0.2) * clock.many_scales(rng.uniform(0, 0.5))
    if rng.random() < 0.45:
        idle += log_uniform(rng, 0.03, 1) * signals.regimes(rng, clock.count, clock.per_day * log_uniform(rng, 1, 25))
    level = clock.refined(np.exp(idle)) * rng.choice([0, 1, 1, 1, 1])
    level = level * np.exp(log_uniform(rng, 0.005, 0.9) * clock.noise().clip(-6, 6))
    office = clock.refined(np.maximum(_routine(clock), 0)) + log_uniform(rng, 0.01, 3)
    parts = rng.random(5) < (0.6, 0.55, 0.25, 0.4, 0.15)
    if parts[0] or not parts.any():
        bursts = np.abs(signals.spikes(rng, clock.size)) * (rng.random(clock.size) < office / office.max() + 0.1)
        if rng.random() < 0.5:
            bursts *= signals.switch(
                rng, clock.size, points_a_day * log_uniform(rng, 0.3, 8), points_a_day * log_uniform(rng, 0.03, 2)
            )
        level += log_uniform(rng, 0.1, 50) * bursts
    for _ in range(int(parts[1]) + int(parts[2])):
        level += log_uniform(rng, 0.1, 100) * _jobs(clock) * (1 if rng.random() < 0.6 else clock.refined(np.exp(idle)))
    if parts[3]:
        off, on = (points_a_day * log_uniform(rng, *days) for days in ((0.1, 10), (0.02, 3)))
        active = signals.switch(rng, clock.size, off, on) if rng.random() < 0.6 else office / office.mean()
        height = clock.refined(np.exp(log_uniform(rng, 0.03, 0.8) * clock.many_scales(0.1)))
        level += (
            active
            * log_uniform(rng, 0.3, 30)
            * height
            * np.exp(log_uniform(rng, 0.02, 0.6) * clock.noise().clip(-6, 6))
        )
    if parts[4]:
        level += log_uniform(rng, 0.3, 10) * clock.refined(_sawtooth(clock, log_uniform(rng, 0.2, 20)))
    if rng.random() < 0.1:
        level = np.minimum(level, np.quantile(level, rng.uniform(0.9, 0.999)))
    return recorded(rng, level, 0.05)


def _sunlight(clock: Clock) -> Floats:
    rng, days = clock.rng, clock.days
    season = rng.uniform(0.1, 0.4) * np.cos(2 * np.pi * (days / 365.25 + rng.random()))
    clear = np.maximum(season - np.cos(2 * np.pi * days), 0) ** rng.uniform(1, 1.4)
    cloud = rng.uniform(1, 2.5) * clock.many_scales(rng.uniform(0, 0.25)) - rng.uniform(-0.5, 2.5)
    cloud = clock.refined(cloud) + log_uniform(rng, 0.1, 1) * clock.noise()
    return recorded(rng, clock.refined(clear) * (1 - 0.85 / (1 + np.exp(-cloud.clip(-30, 30)))), 0.0)


def _market(clock: Clock) -> Floats:
    rng = clock.rng
    unrest = rng.uniform(0.1, 0.45) * clock.many_scales(0.1) + rng.uniform(0, 1.2) * _routine(clock)
    moves = rng.standard_t(log_uniform(rng, 3, 10), clock.size) * clock.refined(np.exp(unrest))
    moves += rng.choice([0, 0, 0.01]) * np.sqrt(clock.cadence / 3600) * moves.std()
    return 100 * np.exp(log_uniform(rng, 0.003, 0.05) * np.sqrt(clock.cadence / DAY) * (moves / moves.std()).cumsum())


def _unscheduled(clock: Clock) -> Floats:
    """The short streams' kinds of wandering, slowed down, and cycles that follow no clock."""
    rng = clock.rng
    stride = log_uniform(rng, 1, max(clock.size / 600, 1.5))
    slow = latent(rng, int(clock.size / stride) + 2, 7.0)
    if rng.random() < 0.3:
        slow = slow * log_uniform(rng, 0.05, 1) + unit_size(signals.episodes(rng, len(slow)))
    level = np.interp(np.arange(clock.size) / stride, np.arange(len(slow)), slow)
    if rng.random() < 0.3:
        level = level * log_uniform(rng, 0.05, 1) + signals.cycle(
            rng, clock.size, round(log_uniform(rng, 5, 700)), False
        )
    level = unit_size(level + log_uniform(rng, 0.005, 1) * level.std() * clock.noise())
    level = np.exp(rng.uniform(0.1, 1) * level.clip(-5, 5)) if rng.random() < 0.35 else level + rng.choice([0, 4, 20])
    return recorded(rng, holding(level, rng.random(clock.size) < 0.3) if rng.random() < 0.05 else level, 0.03)
