"""Gives the exact values that a stream returns to their own probability, whatever strategies forecast it."""

import numpy as np

from crawler.forecasting.atoms.candidates import candidates
from crawler.forecasting.atoms.census import RECENT, take_census
from crawler.forecasting.atoms.transport import gather
from strategies.compiled import Floats, kernel
from strategies.neural.network import load_layers, run

MIN_CHANCE = 0.002


class Atoms:
    """For one moment of one stream."""

    __slots__ = ("_census",)

    def __init__(self, values: Floats) -> None:
        census = take_census(values[-RECENT:])
        self._census = census if len(census[0]) < len(census[2]) else None

    def described(self, values: Floats, levels: Floats, tick: float, step: int) -> tuple[Floats, Floats] | None:
        """The candidates and their features; None where there are none, as when no value has come twice."""
        found = candidates(values, levels, tick, step, *self._census) if self._census else None
        return found if found and len(found[0]) else None

    def added_to(self, values: Floats, levels: Floats, tick: float, step: int) -> tuple[Floats, Floats]:
        described = self.described(values, levels, tick, step)
        if described is None:
            return values, levels
        logits = run(load_layers(__name__, "weights.npz"), described[1])
        return gather(values, levels, *_chances(described[0], logits))


@kernel
def _chances(atoms: Floats, logits: Floats) -> tuple[Floats, Floats]:
    """A softmax in which "none of these" has logit 0. Candidates with next to no chance are dropped."""
    chances, total, kept = np.empty(len(atoms)), 1.0, 0
    for index in range(len(atoms)):
        chances[index] = np.exp(min(float(logits[index, 0]), 50.0))
        total += chances[index]
    for index in range(len(atoms)):
        if chances[index] >= MIN_CHANCE * total:
            atoms[kept], chances[kept] = atoms[index], chances[index] / total
            kept += 1
    return atoms[:kept], chances[:kept]
