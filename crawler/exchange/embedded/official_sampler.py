"""The sampling method of the official `microprediction` crawler, in NumPy.

Importing the package's own `fox_sample` takes 100 MB, and one call can take gigabytes for a fine lattice. A test
holds this to the same scenarios from the same seed, so its oddities are kept on purpose.
"""

import math
import random
from collections import Counter

import numpy as np

from strategies.compiled import Floats

RECENCY_DECAY = 0.1
MIN_DIFFERENCES, DIFFERENCE_SCENARIOS = 250, 175
DECIMALS = 5


class OfficialSampler:
    """A source of the scenarios that the official crawler would submit, had it seeded its generators with `seed`."""

    def __init__(self, seed: int) -> None:
        self._uniform, self._normal = random.Random(seed), np.random.RandomState(seed)

    def scenarios(self, name: str, times: Floats, values: Floats, delay: int, count: int) -> Floats:
        """The scenarios for one horizon. The points come oldest first, and there are more than five."""
        gap = Counter(np.abs(np.diff(times[::-1])).round().tolist()).most_common(1)[0][0] or 60
        order = max(10, math.ceil(delay / gap))
        is_walk = _sign_changes(np.diff(values)) > 2 * _sign_changes(values)
        with np.errstate(all="ignore"):  # differences of a high order overflow
            can_difference = is_walk and "~" not in name and len(values) >= MIN_DIFFERENCES + order
            changes = _frequent_differences(values, order) if can_difference else np.empty(0)
            if len(changes) >= count:
                drawn = values[-1] + changes[:count]
            elif is_walk:
                drawn = values[-1] + self._resample(np.diff(values[::-1], append=[0.0, 0.0]), count)
            else:
                drawn = self._resample(values[::-1], count)
            return self._separate(_nearest(_lattice(values, drawn), drawn))

    def _resample(self, newest_first: Floats, count: int) -> Floats:
        weights = np.exp(-RECENCY_DECAY * np.arange(len(newest_first)))
        return self._separate(np.array(self._uniform.choices(newest_first.tolist(), weights.tolist(), k=count)))

    def _separate(self, drawn: Floats) -> Floats:
        """Sort the values with a little noise, and move each away from a neighbour that is close."""
        margin = (drawn[-1] - drawn[0]) / 1000  # of the unsorted values, so it may be negative and move none
        x = np.sort(drawn + 1e-5 * self._normal.randn(len(drawn)))
        left, right = np.append(drawn[0] - 10 * margin, x[:-1]), np.append(x[1:], drawn[-1] + 10 * margin)
        below, above = np.abs(x - left), np.abs(right - x)
        raised = np.where(above > 3 * margin, x + margin, (right + x) / 2)
        lowered = np.where(below > 3 * margin, x - margin, (x + left) / 2)
        return np.where(below < margin, raised, np.where(above < margin, lowered, x))


def _sign_changes(values: Floats) -> int:
    return int(np.count_nonzero(np.abs(np.diff(np.sign(values))) == 2))


def _frequent_differences(values: Floats, order: int) -> Floats:
    """The differences of this order, each repeated by how often it occurs, and then the integers from -50 to 49."""
    differences = np.diff(values, order)
    counts = Counter(differences.tolist())
    repeats = [round(DIFFERENCE_SCENARIOS * each / len(differences)) for each in counts.values()]
    return np.append(np.repeat(list(counts), repeats), np.arange(-50, 50))


def _lattice(values: Floats, drawn: Floats) -> Floats:
    """Where scenarios may lie: on the values or, if those repeat on an even grid, on its points around the drawn."""
    seen = np.unique(values.round(DECIMALS))
    if not 2 <= len(seen) < 0.75 * len(values):
        return seen
    spacings, counts = np.unique(np.diff(seen), return_counts=True)
    last = np.floor((seen[-1] - seen[0]) / spacings[counts.argmax()])
    step = (seen[-1] - seen[0]) / last

    def grid_around(points: Floats) -> Floats:
        indices = np.clip(np.round((points - seen[0]) / step)[:, None] + [-1, 0, 1], 0, last)
        return np.unique(np.append(np.where(indices < last, indices * step + seen[0], seen[-1]), seen[-1]))

    return grid_around(drawn) if np.isin(seen, grid_around(seen)).sum() > 0.9 * len(seen) else seen


def _nearest(lattice: Floats, points: Floats) -> Floats:
    return lattice[np.searchsorted(lattice[1:] / 2 + lattice[:-1] / 2, points)]
