import numpy as np
import pytest

from crawler.forecasting.atoms import Atoms
from strategies import Distribution
from strategies.distribution import pack, unpack
from tests.support import vectors


def test_the_networks_inputs_and_probabilities_match_the_golden_vector():
    golden, forecast = vectors("atoms"), Distribution.normal(3, 2)
    atoms = Atoms(np.array([row * row % 7 + (row % 11 == 0) for row in range(90)] + [4, 4], float))
    candidates, inputs = atoms.candidates_for(forecast.values, forecast.levels, 1.0, 2)
    assert candidates.tolist() == golden["candidates"]
    assert inputs == pytest.approx(np.array(golden["inputs"]), abs=1e-5)
    with_atoms = unpack(*atoms.added_to(pack([forecast]), 1.0, np.array([2])))[0]
    assert with_atoms.atoms() == pytest.approx(dict(golden["atoms"]), abs=1e-5)
