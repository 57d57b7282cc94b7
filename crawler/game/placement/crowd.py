"""Where the other players put their scenarios, compared with our own forecast."""

from typing import NamedTuple

import numpy as np

from strategies.compiled import Floats

BANDS = 6
ON_ATOMS = BANDS


class CrowdShape(NamedTuple):
    """The number of rival players, and how their scenarios are spread compared with our forecast."""

    rivals: float
    presence: Floats
    """Their share over ours in each equal band of our forecast's probability, and last on its atoms."""


DEFAULT_CROWD = CrowdShape(1.0, np.ones(BANDS + 1))
"""Assumed until the exchange shows otherwise: one rival who forecasts as we do."""
