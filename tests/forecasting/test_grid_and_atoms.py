"""Grids and atoms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

from crawler.forecasting.atoms.insertion import insert_atoms
from crawler.forecasting.grid_detection import find_grid
from strategies import Distribution
from strategies.knots import is_valid

STEPS = np.random.default_rng(0).integers(-40, 40, 300)


@pytest.mark.parametrize(
    ("values", "tick"),
    [
        (STEPS * 1.0, 1),
        ((138_700 + STEPS) / 100_000, 1e-5),
        (STEPS / 4, 0.25),
        (STEPS / 360, 1 / 360),
        (STEPS * 1e-12, 1e-12),
        (-1e15 + STEPS * 1e9, 1e9),
        (np.array([-0.5, 0.5, 0.5]), 1),
        (np.append(140_000 + 100.0 * STEPS, 140_037), 100),
        (np.append(STEPS * 1.0, 1e90), 1),
        (np.random.default_rng(0).standard_normal(300), 0),
        (np.full(50, 3.0), 0),
    ],
    ids=range(11),
)
def test_the_tick_is_found(values, tick):
    grid = find_grid(values)
    assert grid.tick == pytest.approx(tick, rel=1e-9, abs=0)
    assert grid.holds(values[0])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(some.integers(0, 2**32), some.sampled_from([0.1, 0.6, 0.99, 1.0]))
def test_each_inserted_atom_gets_its_probability_and_nothing_moves_further_than_that(seed, total):
    rng = np.random.default_rng(seed)
    before, atoms = Distribution.normal(0, 1), np.unique(rng.normal(0, 2, rng.integers(1, 10)))
    masses = total * rng.dirichlet(np.ones(len(atoms)))
    after = Distribution(*insert_atoms(before.values, before.levels, atoms, masses))
    assert is_valid(after.values, after.levels)
    assert all(after.atoms()[atom] >= mass - 1e-8 for atom, mass in zip(atoms, masses, strict=True))
    assert all(abs(after.cdf(x) - before.cdf(x)) <= total + 0.06 for x in rng.normal(0, 2, 10))
