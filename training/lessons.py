"""Draws the moments that the networks learn from."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from strategies import Series
from strategies.compiled import Floats
from training.signals import spread
from training.synthetic import stream

LENGTH = 2400
HISTORY = 2048
ORIGINS_PER_STREAM = 8


def lessons(rng: Generator) -> Iterator[tuple[Series, list[int], Floats]]:
    """For ever: a series so far, four step counts, and the values that came that many steps later."""
    while True:
        times, values = stream(rng, LENGTH)
        for _ in range(ORIGINS_PER_STREAM):
            furthest = 300 if rng.random() < 0.1 else 64
            steps = sorted(round(spread(rng, 0.6, top)) for top in (2.4, 7, 20, furthest))
            latest = len(values) - steps[-1]
            if latest < 400:
                break
            known = round(spread(rng, 2, 300) if rng.random() < 0.15 else spread(rng, 300, HISTORY))
            end = int(rng.integers(min(known, latest), latest + 1))
            start = max(end - known, 0)
            series = Series("", times[start:end], values[start:end], end - start)
            yield series, steps, values[end - 1 + np.array(steps)]
