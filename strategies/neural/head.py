"""Turns the network's outputs into quantiles.

The network weighs the experts and curves three times, for the lower tail, the middle and the upper tail,
and adds a shape of its own.
"""

import numpy as np

from strategies.compiled import Floats, vector_kernel
from strategies.distribution import LEVELS, NORMAL_QUANTILES
from strategies.neural.curves import CURVES, INNER_LEVELS
from strategies.neural.experts import EXPERTS

CANDIDATES = EXPERTS + CURVES
OUTPUTS = 3 * CANDIDATES + len(INNER_LEVELS) + 1
SHAPE = NORMAL_QUANTILES[1:-1].copy()
ZONES = np.array([np.interp(SHAPE, [-1.8, 0, 1.8], corner) for corner in np.eye(3)])
"""How much each of the three weighings counts at each level."""


@vector_kernel
def quantiles_from(outputs: Floats, locations: Floats, curves: Floats, frames: Floats) -> Floats:
    """[step, level], where `frames` holds each step's origin and unit."""
    found = np.zeros((len(outputs), len(LEVELS)))
    weights = np.empty(CANDIDATES, np.float32)
    for row in range(len(outputs)):
        inner = found[row, 1:-1]
        for zone in range(3):
            logits = outputs[row, zone * CANDIDATES : (zone + 1) * CANDIDATES]
            top, total, location = logits.max(), 0.0, 0.0
            for candidate in range(CANDIDATES):
                weights[candidate] = np.exp(logits[candidate] - top)
                total += weights[candidate]
            for expert in range(EXPERTS):
                location += weights[expert] * locations[row, expert]
            for level in range(len(inner)):
                blend = location
                for curve in range(CURVES):
                    blend += weights[EXPERTS + curve] * curves[row, curve, level]
                inner[level] += ZONES[zone, level] * blend / total
        width = np.exp(min(outputs[row, -1], 5.0))
        for level in range(len(inner)):
            value = inner[level] + width * (SHAPE[level] + outputs[row, 3 * CANDIDATES + level])
            value = frames[row, 0] + frames[row, 1] * value
            place = level
            while place and inner[place - 1] > value:
                inner[place] = inner[place - 1]
                place -= 1
            inner[place] = value
        found[row, 0], found[row, -1] = inner[0] - (inner[1] - inner[0]), inner[-1] + (inner[-1] - inner[-2])
    return found
