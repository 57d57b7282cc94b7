"""Makes atoms by gathering the probability that lies nearest to them, which barely changes the CRPS."""

import numpy as np

from strategies.compiled import Floats, kernel
from strategies.knots import mass_below, quantiles_at


@kernel
def insert_atoms(values: Floats, levels: Floats, atoms: Floats, probabilities: Floats) -> tuple[Floats, Floats]:
    """Knots in which each of the ascending `atoms` has at least its probability. Those sum to 1 at most."""
    edges = _spans(values, levels, atoms, probabilities)
    at_edges = quantiles_at(values, levels, edges)
    new_values = np.empty(len(values) + 4 * len(atoms))
    new_levels = np.empty(len(new_values))
    size = knot = 0
    for gap in range(len(atoms) + 1):
        # What lies between two atoms stays where it was, unless that is now beyond either of them.
        low = atoms[gap - 1] if gap else -np.inf
        high = atoms[gap] if gap < len(atoms) else np.inf
        start = edges[2 * gap - 1] if gap else 0.0
        end = edges[2 * gap] if gap < len(atoms) else 1.0
        if end > start:
            if gap:
                new_values[size], new_levels[size] = min(max(at_edges[2 * gap - 1], low), high), start
                size += 1
            while knot < len(values) and (levels[knot] < end or gap == len(atoms)):
                if levels[knot] > start or not gap:
                    new_values[size], new_levels[size] = min(max(values[knot], low), high), levels[knot]
                    size += 1
                knot += 1
            if gap < len(atoms):
                new_values[size], new_levels[size] = min(max(at_edges[2 * gap], low), high), end
                size += 1
        if gap < len(atoms):
            for side in range(2):
                new_values[size], new_levels[size] = atoms[gap], edges[2 * gap + side]
                size += 1
    return new_values[:size], new_levels[:size]


@kernel
def _spans(values: Floats, levels: Floats, atoms: Floats, probabilities: Floats) -> Floats:
    """The levels at which each atom starts and ends: centred on its own value, as far as overlaps allow."""
    # Pool-adjacent-violators on the probability that is left free below each atom.
    free, weight = np.empty(len(atoms)), np.empty(len(atoms))
    last = np.empty(len(atoms), np.int64)
    blocks, taken = 0, 0.0
    for atom in range(len(atoms)):
        below, through = (
            mass_below(values, levels, atoms[atom], False),
            mass_below(values, levels, atoms[atom], True),
        )
        free[blocks] = (below + through - probabilities[atom]) / 2 - taken
        weight[blocks], last[blocks] = probabilities[atom], atom
        taken += probabilities[atom]
        while blocks and free[blocks - 1] > free[blocks]:
            joint = weight[blocks - 1] + weight[blocks]
            free[blocks - 1] += (free[blocks] - free[blocks - 1]) * weight[blocks] / joint
            weight[blocks - 1], last[blocks - 1] = joint, atom
            blocks -= 1
        blocks += 1
    edges = np.empty(2 * len(atoms))
    block, below, reached = 0, 0.0, 0.0
    for atom in range(len(atoms)):
        block += atom > last[block]
        start = min(max(free[block], 0.0), max(1 - taken, 0.0)) + below
        # Rounding must not leave a sliver between atoms that touch.
        edges[2 * atom] = start if start > reached + 1e-9 else reached
        below += probabilities[atom]
        reached = edges[2 * atom] + probabilities[atom]
        edges[2 * atom + 1] = reached = reached if reached < 1 - 1e-9 else 1.0
    return edges
