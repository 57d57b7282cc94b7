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

MISJUDGED = ((0.1, 0.12), (0.55, 0.28), (1.0, 0.32), (1.7, 0.28))
"""The crowd on a site is never quite what we expect: factors, and their probabilities."""

LIFTS = np.arange(-0.5, 4.1, 0.25)
RIVAL_LIFTS = (0.0, 1.0, 2.0, 3.0)
LIFT_TABLE_SIZE = 24


def _share(ours: Floats, theirs: Floats) -> Floats:
    """Our expected part of a pot, with at least one scenario in the window against a Poisson number."""
    alone = np.exp(-theirs)
    return alone + (1 - alone) * ours / (ours + theirs / (1 - alone))


def worth(ours: Floats, theirs: Floats, reach: int) -> Floats:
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
    """[sites in the outer window - 1, crowd, price]: how many scenarios a site should get."""
    theirs = np.exp(np.linspace(*CROWD_RANGE, TABLE_SIZE))[:, None]
    prices = np.exp(np.linspace(*PRICE_RANGE, TABLE_SIZE))
    ours = np.concatenate([[0], 1 / np.arange(MAX_REACH, 1, -1), np.geomspace(1, 2000, 110)])
    table = np.empty((MAX_REACH, TABLE_SIZE, TABLE_SIZE))
    for reach in range(1, MAX_REACH + 1):
        values = sum(chance * worth(ours, factor * theirs, reach) for factor, chance in MISJUDGED)
        table[reach - 1] = ours[(np.asarray(values)[:, None] - prices[:, None] * ours).argmax(axis=2)]
    return table


@cache
def best_lifts() -> Floats:
    """[ours, theirs] on one value, in half-octaves: how far above it to stand, in deviations of the noise.

    Standing low risks falling below the truth; standing high risks the end of the queue for the capped places.
    """
    counts = 2 ** (np.arange(LIFT_TABLE_SIZE) / 2)
    cut_offs = np.concatenate([np.linspace(0, 2, 60, endpoint=False), np.linspace(2, 9, 30)])

    def above(lift: float) -> Floats:
        """The share between the truth and each cut-off. The noise is never within 0.1 of zero."""
        draws = cut_offs - lift
        below = np.vectorize(math.erf)(np.sign(draws) * np.abs(draws).clip(0.1) / math.sqrt(2))
        below = (below - np.sign(draws) * math.erf(0.1 / math.sqrt(2))) / (2 * math.erfc(0.1 / math.sqrt(2)))
        return below - below[0]

    shares = np.zeros((len(LIFTS), LIFT_TABLE_SIZE, LIFT_TABLE_SIZE))
    for index, lift in enumerate(LIFTS):
        for rival_lift in RIVAL_LIFTS:
            ours, theirs = np.broadcast_arrays(counts[:, None, None] * above(lift), counts[:, None] * above(rival_lift))
            last = np.minimum((ours + theirs < CLASSIC_MAX_WINNERS).sum(axis=2, keepdims=True), len(cut_offs) - 1)
            shares[index] += np.take_along_axis(ours / (ours + theirs + 1e-9), last, axis=2)[..., 0]
    return LIFTS[::-1][shares[::-1].argmax(axis=0)]
