"""Widens the forecasts of a stream that has had too few points to show how much it moves."""

import numpy as np

from strategies import Distribution
from strategies.compiled import Floats, Integers
from strategies.distribution import Packed, pack, unpack

DECAY, FLAT_DECAY = 0.6, 0.85
"""The prior has all the weight after one point, and each further point multiplies it by this."""
MIN_WEIGHT = 0.03
MAX_POINTS = int(np.log(MIN_WEIGHT) / np.log(FLAT_DECAY)) + 1
SHARE_OF_LEVEL = 0.25


def with_prior(forecasts: Packed, values: Floats, steps: Integers) -> Packed:
    """The forecasts, mixed with a random walk whose moves are a good part of the level."""
    span, last = float(np.ptp(values)), values.item(-1)
    weight = (DECAY if span else FLAT_DECAY) ** (len(values) - 1)
    if weight < MIN_WEIGHT:
        return forecasts
    move = max(SHARE_OF_LEVEL * abs(last), span) or 1.0
    priors = [Distribution.normal(last, move * step**0.5) for step in steps.tolist()]
    pairs = zip(unpack(*forecasts), priors, strict=True)
    return pack([Distribution.mixture(pair, [1 - weight, weight]) for pair in pairs])
