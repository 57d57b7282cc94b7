"""Synthetic series with no incident, and a detector's alerts on them."""

import numpy as np
from scipy.signal import lfilter

from crawler.forecasting.anomalies import Criteria, Detector

DAY = 86400
KINDS = ("white", "daily", "weekly", "autoregressive", "walk", "trend", "counts", "rare counts", "skewed")
KINDS += ("heavy tails", "nightly job", "hourly job", "proportional noise", "rounded")


def well_behaved(kind, rng, gap, days):
    """Times and values. Where the noise is added, its deviation is 1."""
    count = int(days * DAY / gap)
    times = 1.7e9 + 60 * rng.integers(7 * 1440) + gap * np.arange(count)
    noise, hour, size = rng.normal(size=count), times % DAY / 3600, rng.uniform(3, 25)
    cycle = np.sin(2 * np.pi * hour / 24 + rng.uniform(0, 6))
    working = np.where((times // DAY + 3) % 7 < 5, 1, 0.4) * np.sin(np.pi * np.clip((hour - 6) / 14, 0, 1))
    makers = {
        "white": lambda: 50 + noise,
        "daily": lambda: 50 + size * cycle + noise,
        "weekly": lambda: 50 + 2 * size * working + noise,
        "autoregressive": lambda: (
            50 + size * cycle * rng.integers(2) + lfilter([1], [1, -rng.uniform(0.7, 0.98)], noise)
        ),
        "walk": lambda: 1000 + noise.cumsum(),
        "trend": lambda: 50 + np.linspace(0, 8 * size, count) + 3 * cycle + noise,
        "counts": lambda: rng.poisson(size * (1.3 + cycle)),
        "rare counts": lambda: rng.poisson(size / 25, count),
        "skewed": lambda: np.exp(0.3 * (noise + cycle)),
        "heavy tails": lambda: 50 + size * cycle + rng.standard_t(5, count),
        "nightly job": lambda: 20 + 3 * cycle + 50 * ((hour >= 2) & (hour < 2 + max(1 / 3, gap / 3600))) + noise,
        "hourly job": lambda: 20 + 20 * (times % 3600 < 300) + noise,
        "proportional noise": lambda: 100 * (1.2 + cycle) * (1 + 0.05 * noise),
        "rounded": lambda: np.round(50 + 2 * cycle + 0.4 * noise),
    }
    return times, makers[kind]().astype(float)


def incidents(times, values, criteria=None, batch=4):
    """The first and the last row, and the kind, of each incident. Rows are exact to within `batch`."""
    detector, found, kind = Detector(criteria or Criteria()), [], ""
    for start in range(0, len(times), batch):
        rows = slice(start, start + batch)
        detector.observe(times[rows], times[rows], values[rows])
        before, kind = kind, detector.verdict.kind
        if kind and not before:
            found.append([start, start, kind])
        if kind:
            found[-1][1] = start
    return found
