"""A kernel density of what the stream has done lately."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from strategies.compiled import Floats, kernel, vector_kernel
from strategies.contract import Series, Strategy, StrategyOptions
from strategies.distribution import LEVELS, Quantiles
from strategies.far import POINTS_PER_STEP, wide_quantiles
from strategies.knots import quantiles_at
from strategies.numerics import ascending_order

HALF_LIVES_KEPT = 3


class KernelDensity(Strategy):
    """A recency-weighted kernel density of levels or of changes, whichever has been tighter."""

    points_per_step = POINTS_PER_STEP

    class Options(StrategyOptions):
        """The options of `kde`."""

        of: Literal["auto", "levels", "changes"] = Field("auto", description="What the density describes.")
        half_life: int = Field(60, ge=2, le=600, description="Points over which a sample's weight halves.")
        bandwidth: float = Field(0.7, ge=0, le=10, description="As a multiple of Silverman's rule.")

    def forecast(self, series: Series, steps: Sequence[int]) -> Quantiles:
        options, values = self.options, series.values
        reach = HALF_LIVES_KEPT * options.half_life
        quantiles, of_levels = np.empty((len(steps), len(LEVELS))), None
        for row, step in enumerate(steps):
            of_changes = options.of == "changes" or (
                options.of == "auto" and _is_like_a_walk(values, step, options.half_life)
            )
            if options.of != "levels" and (step > reach or (of_changes and step * POINTS_PER_STEP > len(values))):
                quantiles[row] = wide_quantiles(values, step, values[-1])
            elif of_changes:
                quantiles[row] = _density(values, step, options.half_life, options.bandwidth)
            else:
                of_levels = (
                    _density(values, 0, options.half_life, options.bandwidth) if of_levels is None else of_levels
                )
                quantiles[row] = of_levels
        return Quantiles(quantiles)


@vector_kernel
def _is_like_a_walk(values: Floats, step: int, half_life: int) -> bool:
    """Whether the value `step` points ago has been a better guide than one from any time lately."""
    window = HALF_LIVES_KEPT * half_life
    first = max(len(values) - window, step)
    if len(values) - first < 4:
        return len(values) > 1
    mean = by_change = by_level = 0.0
    for index in range(first, len(values)):
        mean += values[index] / (len(values) - first)
    for index in range(first, len(values)):
        by_change += abs(values[index] - values[index - step])
        by_level += abs(values[index] - mean)
    return by_change < by_level


@kernel
def _density(values: Floats, step: int, half_life: int, bandwidth: float) -> Floats:
    """Quantiles of the levels (step 0) or of the last value plus its changes over `step` points."""
    size = min(len(values) - step, HALF_LIVES_KEPT * half_life)
    samples, weights = np.empty(size), np.empty(size)
    weight, total, squares, decay = 1.0, 0.0, 0.0, 0.5 ** (1 / half_life)
    for age in range(size):
        value = values[-1 - age]
        samples[age] = values[-1] + (value - values[-1 - age - step]) if step else value
        weights[age] = weight
        total += weight
        squares += weight * weight
        weight *= decay
    order = ascending_order(samples)
    deviation = (samples[order[3 * size // 4]] - samples[order[size // 4]]) / 1.349
    radius = np.sqrt(3.0) * bandwidth * 0.9 * deviation * (total * total / squares) ** -0.2

    # Box kernels make the CDF exactly piecewise linear: sweep over their left and right edges.
    edges, levels = np.empty(2 * size), np.zeros(2 * size)
    opened = closed = 0
    open_weight = 0.0
    for knot in range(2 * size):
        opens = opened < size and samples[order[opened]] - radius <= samples[order[closed]] + radius
        sample = order[opened] if opens else order[closed]
        edges[knot] = samples[sample] + (-radius if opens else radius)
        if knot and opened > closed and radius > 0:
            levels[knot] = open_weight * (edges[knot] - edges[knot - 1]) / (2 * radius)
        if not opens and samples[sample] + radius == samples[sample] - radius:
            levels[knot] += weights[sample]
        levels[knot] += levels[knot - 1] if knot else 0.0
        open_weight = max(open_weight + (weights[sample] if opens else -weights[sample]), 0.0)
        opened += opens
        closed += not opens
    for knot in range(2 * size):
        levels[knot] /= levels[-1]
    return quantiles_at(edges, levels, LEVELS)
