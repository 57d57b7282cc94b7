"""Gives the exact values that a stream returns to their own probability."""

import numpy as np

from crawler.forecasting.transport import gather
from strategies import Series
from strategies.compiled import Floats


def with_atoms(values: Floats, levels: Floats, series: Series, steps: int) -> tuple[Floats, Floats]:
    recent = series.values[-200 - steps :]
    repeats = float(np.mean(recent[steps:] == recent[:-steps])) if len(recent) > steps else 0.0
    return gather(values, levels, recent[-1:], np.array([repeats])) if repeats > 0.01 else (values, levels)
