"""Turns the network's outputs into quantiles.

The network weighs the experts and curves three times, for the lower tail, the middle and the upper tail. It also says
how much each kind of score counts against an expert and how much of each offset to add, and adds a shape of its own.
"""

import numpy as np

from strategies.compiled import Floats, vector_kernel
from strategies.distribution import LEVELS, NORMAL_QUANTILES
from strategies.neural.curves import CURVES, INNER_LEVELS
from strategies.neural.experts import BIAS, EXPERTS
from strategies.neural.inputs import CANDIDATES, OFFSETS

WEIGHED = EXPERTS + CURVES
FIRST_PENALTY = 3 * WEIGHED
FIRST_OFFSET = FIRST_PENALTY + BIAS
FIRST_SHAPE = FIRST_OFFSET + OFFSETS
OUTPUTS = FIRST_SHAPE + len(INNER_LEVELS) + 1
"""The logits of each zone, the penalties, the offsets' shares, the shape, and the logarithm of its width."""
SHAPE = NORMAL_QUANTILES[1:-1].copy()
ZONES = np.array([np.interp(SHAPE, [-1.8, 0, 1.8], corner) for corner in np.eye(3)])
"""How much each of the three weighings counts at each level."""
USUAL_PENALTY = 0.5
MAX_LOG_WIDTH = 5.0


@vector_kernel
def quantiles_from(outputs: Floats, candidates: Floats, frames: Floats) -> Floats:
    """[target, level], where `frames` holds each target's origin and unit."""
    found = np.zeros((len(outputs), len(LEVELS)))
    priors, weights = np.empty(WEIGHED, np.float32), np.empty(WEIGHED, np.float32)
    blends = np.empty(len(INNER_LEVELS))
    for row in range(len(outputs)):
        own, output, inner = np.frombuffer(candidates[row], CANDIDATES)[0], outputs[row], found[row, 1:-1]
        for index in range(WEIGHED):
            priors[index] = 0 if own.active[index] else -1e4
        for kind in range(BIAS):
            for expert in range(EXPERTS):
                priors[expert] -= (np.float32(USUAL_PENALTY) + output[FIRST_PENALTY + kind]) * own.scores[kind, expert]
        for zone in range(3):
            top, total, location = np.float32(-1e9), 0.0, 0.0
            for index in range(WEIGHED):
                weights[index] = output[zone * WEIGHED + index] + priors[index]
                top = max(top, weights[index])
            for index in range(WEIGHED):
                weights[index] = np.exp(weights[index] - top) if weights[index] > top - 14 else 0
                total += weights[index]
            for expert in range(EXPERTS):
                location += weights[expert] * own.forecasts[expert]
            for level in range(len(inner)):
                blends[level] = location
            for curve in range(CURVES):
                weight, quantiles = weights[EXPERTS + curve], own.curves[curve]
                for level in range(len(inner) if weight else 0):
                    blends[level] += weight * quantiles[level]
            for level in range(len(inner)):
                inner[level] += ZONES[zone, level] * blends[level] * (1 / total)
        width, offset = np.exp(min(output[-1], MAX_LOG_WIDTH)), 0.0
        for index in range(OFFSETS):
            offset += output[FIRST_OFFSET + index] * own.offsets[index]
        for level in range(len(inner)):
            value = inner[level] + offset + width * (SHAPE[level] + output[FIRST_SHAPE + level])
            value = frames[row, 0] + frames[row, 1] * value
            place = level
            while place and inner[place - 1] > value:
                inner[place] = inner[place - 1]
                place -= 1
            inner[place] = value
        found[row, 0], found[row, -1] = inner[0] - (inner[1] - inner[0]), inner[-1] + (inner[-1] - inner[-2])
    return found
