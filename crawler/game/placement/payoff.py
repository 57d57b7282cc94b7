"""What scenarios are worth under the classic rule, tabulated once.

A site is a stretch of outcomes that share one inner window: half a window of a continuous stream, or one
value of a coarse grid. The outer window, which counts only if the inner is empty, reaches over several.
"""

import math
from functools import cache

import numpy as np

from crawler.game.rules import CLASSIC_MAX_WINNERS, CLASSIC_WINDOWS
from strategies.compiled import Floats

INNER, OUTER = (window / 2 for window in CLASSIC_WINDOWS)
MAX_REACH = round(OUTER / INNER)

CROWD_RANGE, PRICE_RANGE, TABLE_SIZE = (-9.0, 8.0), (-8.5, 3.5), 96
"""Logarithms of the rivals' scenarios on a site, and of a scenario's price over the site's probability."""

CROWD_ERRORS = ((0.1, 0.12), (0.55, 0.28), (1.0, 0.32), (1.7, 0.28))
"""The crowd on a site is never quite what we expect: factors, and their probabilities."""

OFFSETS = np.arange(-0.5, 4.1, 0.25)
RIVAL_OFFSETS = (0.0, 1.0, 2.0, 3.0)
OFFSET_TABLE_SIZE = 24


def _share(ours: Floats, theirs: Floats) -> Floats:
    """Our expected part of a pot, with at least one scenario in the window against a Poisson number."""
    alone = np.exp(-theirs)
    return alone + (1 - alone) * ours / (ours + theirs / (1 - alone))


def expected_pay(ours: Floats, theirs: Floats, reach: int) -> Floats:
    """The expected pay, less a constant, for evenly spaced scenarios: `ours` and `theirs` on each site.

    Taking a pot from the rival is worth 2, and taking one that nobody would have won is worth 1.
    """
    inner = np.minimum(ours, 1)
    outside = np.ones(np.broadcast_shapes(ours.shape, theirs.shape))
    if reach > 1:
        our_ring, their_ring = ours * (reach - 1) / np.maximum(1 - ours, 1e-9), theirs * (reach - 1)
        outer = np.minimum(our_ring, 1)
        outside = 2 * outer * _share(np.maximum(our_ring, 1), their_ring) + (1 - outer) * np.exp(-their_ring)
    return 2 * inner * _share(np.maximum(ours, 1), theirs) + (1 - inner) * np.exp(-theirs) * outside


@cache
def best_counts() -> Floats:
    """A table of how many scenarios a site should get: [sites in the outer window - 1, crowd, price]."""
    theirs = np.exp(np.linspace(*CROWD_RANGE, TABLE_SIZE))[:, None]
    prices = np.exp(np.linspace(*PRICE_RANGE, TABLE_SIZE))
    ours = np.concatenate([[0], 1 / np.arange(MAX_REACH, 1, -1), np.geomspace(1, 2000, 110)])
    table = np.empty((MAX_REACH, TABLE_SIZE, TABLE_SIZE))
    for reach in range(1, MAX_REACH + 1):
        values = sum(probability * expected_pay(ours, factor * theirs, reach) for factor, probability in CROWD_ERRORS)
        table[reach - 1] = ours[(np.asarray(values)[:, None] - prices[:, None] * ours).argmax(axis=2)]
    return table


@cache
def best_offsets() -> Floats:
    """A table of how far above a value to put our scenarios, in deviations of the exchange's noise.

    Its axes are our count and the rivals' count on that value, in half-octaves. Too low, and the noise may put a
    scenario below the truth; too high, and lower scenarios take all the winning places.
    """
    counts = 2 ** (np.arange(OFFSET_TABLE_SIZE) / 2)
    cut_offs = np.concatenate([np.linspace(0, 2, 60, endpoint=False), np.linspace(2, 9, 30)])

    def above(offset: float) -> Floats:
        """The share between the truth and each cut-off. The noise is never within 0.1 of zero."""
        draws = cut_offs - offset
        below = np.vectorize(math.erf)(np.sign(draws) * np.abs(draws).clip(0.1) / math.sqrt(2))
        below = (below - np.sign(draws) * math.erf(0.1 / math.sqrt(2))) / (2 * math.erfc(0.1 / math.sqrt(2)))
        return below - below[0]

    shares = np.zeros((len(OFFSETS), OFFSET_TABLE_SIZE, OFFSET_TABLE_SIZE))
    for index, offset in enumerate(OFFSETS):
        for rival_offset in RIVAL_OFFSETS:
            ours, theirs = np.broadcast_arrays(
                counts[:, None, None] * above(offset), counts[:, None] * above(rival_offset)
            )
            last = np.minimum((ours + theirs < CLASSIC_MAX_WINNERS).sum(axis=2, keepdims=True), len(cut_offs) - 1)
            shares[index] += np.take_along_axis(ours / (ours + theirs + 1e-9), last, axis=2)[..., 0]
    return OFFSETS[::-1][shares[::-1].argmax(axis=0)]
