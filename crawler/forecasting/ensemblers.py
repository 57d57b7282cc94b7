"""The ensemblers that have fixed weights."""

import numpy as np

from crawler.forecasting.settings import Assignment
from strategies import LEVELS, Distribution, PointStrategy
from strategies.compiled import Floats, Integers, kernel
from strategies.distribution import Packed, pack
from strategies.knots import mass_below

DENSITY_FLOOR = 1e-4
"""This much of the mixture is added to each density, so that one member's zero does not zero the product."""


def combine(assignment: Assignment, members: Packed) -> Distribution:
    """One distribution from those members that gave one."""
    values, levels, edges = members
    present = np.flatnonzero(np.diff(edges))
    parts = [Distribution(values[edges[at] : edges[at + 1]], levels[edges[at] : edges[at + 1]]) for at in present]
    if len(parts) == 1:
        return parts[0]
    weights = np.array([assignment.use[at].weight for at in present])
    weights /= weights.sum()
    if assignment.ensemble != "geometric":
        return Distribution.mixture(parts, weights)
    are_points = all(
        issubclass(assignment.use[at].found, PointStrategy) or part.values[0] == part.values[-1]
        for at, part in zip(present, parts, strict=True)
    )
    if are_points and min(part.median for part in parts) > 0:
        return geometric_of_values(parts, weights)
    values, levels, edges = pack(parts)
    return Distribution(*_geometric_of_densities(values, levels, edges[:-1], edges[1:], weights))


def geometric_of_values(parts: list[Distribution], weights: Floats) -> Distribution:
    """The members' mean errors, about the geometric mean of their medians."""
    errors = sum(weight * (part.quantiles(LEVELS) - part.median) for weight, part in zip(weights, parts, strict=True))
    return Distribution(np.exp(weights @ np.log([part.median for part in parts])) + errors)


@kernel
def _geometric_of_densities(
    values: Floats, levels: Floats, starts: Integers, ends: Integers, weights: Floats
) -> tuple[Floats, Floats]:
    """The knots of the weighted geometric mean of the densities.

    Each distinct knot and each gap between two is a cell, in which every density is uniform.
    """
    edges = np.unique(values).repeat(2)
    masses = np.zeros((len(weights), len(edges)))
    mixture = np.zeros(len(edges))
    for part in range(len(weights)):
        own_values, own_levels = values[starts[part] : ends[part]], levels[starts[part] : ends[part]]
        reached = 0.0
        for cell in range(1, len(edges)):
            below = max(mass_below(own_values, own_levels, edges[cell], cell % 2 == 1), reached)
            masses[part, cell], reached = below - reached, below
            mixture[cell] += weights[part] * masses[part, cell]
    joint = np.zeros(len(edges))
    for cell in range(1, len(edges)):
        mass = 1.0
        for part in range(len(weights)):
            mass *= (masses[part, cell] + DENSITY_FLOOR * mixture[cell]) ** weights[part]
        joint[cell] = joint[cell - 1] + mass
    return edges, joint / joint[-1]
