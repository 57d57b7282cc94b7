"""Gives the exact values that a stream returns to their own probability, whatever strategies forecast it."""

import numpy as np

from crawler.forecasting.atoms.candidates import INPUTS, candidates
from crawler.forecasting.atoms.insertion import insert_atoms
from crawler.forecasting.atoms.recurrence import RECENT, recurrence_statistics
from strategies.compiled import Floats, kernel
from strategies.network import load_layers, run

MIN_PROBABILITY = 0.002


class Atoms:
    """The exact values that one stream has taken lately, which are the candidates for atoms in its forecasts."""

    __slots__ = ("_statistics",)

    def __init__(self, values: Floats) -> None:
        statistics = recurrence_statistics(values[-RECENT:])
        self._statistics = statistics if len(statistics[0]) < len(statistics[2]) else None

    def candidates_for(self, values: Floats, levels: Floats, tick: float, step: int) -> tuple[Floats, Floats] | None:
        """The candidates and their features; None where there are none, as when no value has come twice."""
        found = candidates(values, levels, tick, step, *self._statistics) if self._statistics else None
        return found if found and len(found[0]) else None

    def added_to(self, values: Floats, levels: Floats, tick: float, step: int) -> tuple[Floats, Floats]:
        """A forecast's knots, with an atom of the network's probability on each likely candidate."""
        found = self.candidates_for(values, levels, tick, step)
        if found is None:
            return values, levels
        logits = run(load_layers(__name__, INPUTS), found[1])
        return insert_atoms(values, levels, *_probabilities(found[0], logits))


@kernel
def _probabilities(atoms: Floats, logits: Floats) -> tuple[Floats, Floats]:
    """A softmax in which "none of these" has logit 0. Candidates with a negligible probability are dropped."""
    probabilities, total, kept = np.empty(len(atoms)), 1.0, 0
    for index in range(len(atoms)):
        probabilities[index] = np.exp(min(float(logits[index, 0]), 50.0))
        total += probabilities[index]
    for index in range(len(atoms)):
        if probabilities[index] >= MIN_PROBABILITY * total:
            atoms[kept], probabilities[kept] = atoms[index], probabilities[index] / total
            kept += 1
    return atoms[:kept], probabilities[:kept]
