"""Gives the exact values that a stream returns to their own probability, whatever strategies forecast it."""

import numpy as np

from crawler.forecasting.atoms.candidates import FEATURES, INPUTS, MAX_CANDIDATES, candidates
from crawler.forecasting.atoms.insertion import insert_atoms
from crawler.forecasting.atoms.recurrence import RECENT, recurrence_statistics
from strategies.compiled import Floats, Integers, kernel
from strategies.distribution import Packed
from strategies.knots import append_knots
from strategies.network import load_network, run

MIN_PROBABILITY = 0.002


class Atoms:
    """The exact values that one stream has taken lately, which are the candidates for atoms in its forecasts."""

    __slots__ = ("_statistics",)

    def __init__(self, values: Floats) -> None:
        recent = values[-RECENT:]
        statistics = recurrence_statistics(recent, recent.argsort())
        self._statistics = statistics if len(statistics[0]) < len(statistics[2]) else None

    def candidates_for(self, values: Floats, levels: Floats, tick: float, step: int) -> tuple[Floats, Floats] | None:
        """The candidates and their features; None where there are none, as when no value has come twice."""
        found = candidates(values, levels, tick, step, *self._statistics) if self._statistics else None
        return found if found and len(found[0]) else None

    def added_to(self, forecasts: Packed, tick: float, steps: Integers) -> Packed:
        """The forecasts, with an atom of the network's probability on each likely candidate. Step 0 gets none."""
        if self._statistics is None:
            return forecasts
        values, levels, edges = forecasts
        atoms, features, atom_edges = _all_candidates(values, levels, edges, tick, steps, *self._statistics)
        if not len(atoms):
            return forecasts
        return _all_inserted(*forecasts, atoms, run(load_network(__name__, INPUTS), features), atom_edges)


@kernel
def _all_candidates(
    values: Floats,
    levels: Floats,
    edges: Integers,
    tick: float,
    steps: Integers,
    distinct: Floats,
    table: Floats,
    points: Integers,
    returns: Floats,
) -> tuple[Floats, Floats, Integers]:
    """Every forecast's candidates and their features, end to end, and the edges between them."""
    room = 0
    for step in steps:
        room += MAX_CANDIDATES if step else 0
    atoms, features = np.empty(room), np.empty((room, FEATURES), np.float32)
    atom_edges, size = np.zeros(len(edges), np.int64), 0
    for part in range(len(steps)):
        if steps[part]:
            knots = values[edges[part] : edges[part + 1]], levels[edges[part] : edges[part + 1]]
            own, own_features = candidates(*knots, tick, steps[part], distinct, table, points, returns)
            for row in range(len(own)):
                atoms[size] = own[row]
                for feature in range(FEATURES):
                    features[size, feature] = own_features[row, feature]
                size += 1
        atom_edges[part + 1] = size
    return atoms[:size], features[:size], atom_edges


@kernel
def _all_inserted(
    values: Floats, levels: Floats, edges: Integers, atoms: Floats, logits: Floats, atom_edges: Integers
) -> Packed:
    new_values = np.empty(len(values) + 4 * len(atoms))
    new_levels, new_edges = np.empty(len(new_values)), np.zeros(len(edges), np.int64)
    for part in range(len(edges) - 1):
        knots = values[edges[part] : edges[part + 1]], levels[edges[part] : edges[part + 1]]
        first, end = atom_edges[part], atom_edges[part + 1]
        if end > first:
            own, probabilities = _probabilities(atoms[first:end], logits[first:end])
            knots = insert_atoms(*knots, own, probabilities)
        new_edges[part + 1] = append_knots(new_values, new_levels, new_edges[part], *knots)
    return new_values, new_levels, new_edges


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
