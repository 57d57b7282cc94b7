import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as some
from scipy import stats

from strategies import Distribution
from strategies.knots import is_valid
from strategies.numerics import ascending_order, solve_ridge


def random_distribution(rng):
    values = np.sort(rng.normal(0, 3, rng.integers(2, 12)).round(rng.integers(0, 3)))
    return Distribution(values, np.concatenate([[0], np.sort(rng.random(len(values) - 2)), [1]]))


def test_a_normal_matches_scipy():
    levels = [0.01, 0.1, 0.5, 0.75, 0.99]
    assert Distribution.normal(3, 2).quantiles(levels) == pytest.approx(stats.norm(3, 2).ppf(levels))
    assert Distribution.normal(3, 2).cdf(4.1) == pytest.approx(stats.norm(3, 2).cdf(4.1), abs=0.002)


def test_atoms_keep_their_exact_probabilities():
    die = Distribution.from_atoms([3, 1, 2, 1], [1, 2, 4, 1])
    assert die.atoms() == {1: 3 / 8, 2: 4 / 8, 3: 1 / 8}
    assert die.mean == pytest.approx(14 / 8)
    assert die.quantiles([0.9, 0.1, 0.5]).tolist() == [3, 1, 2]
    mixed = Distribution.mixture([die, Distribution.normal(0, 1), Distribution.point(2)], [2, 1, 1])
    assert mixed.atoms() == pytest.approx({1: 3 / 16, 2: 1 / 2, 3: 1 / 16})


@settings(derandomize=True, max_examples=100, deadline=None)
@given(some.integers(0, 2**32))
def test_a_mixtures_cdf_is_the_weighted_sum_of_its_parts(seed):
    rng = np.random.default_rng(seed)
    parts = [random_distribution(rng) for _ in range(rng.integers(1, 5))]
    weights = rng.dirichlet(np.ones(len(parts)))
    mixed = Distribution.mixture(parts, weights)
    assert is_valid(mixed.values, mixed.levels)
    for x in [*rng.normal(0, 3, 5), *range(-4, 5)]:
        assert mixed.cdf(x) == pytest.approx(weights @ [part.cdf(x) for part in parts], abs=1e-12)


def test_sorting_and_solving_match_numpy():
    rng = np.random.default_rng(0)
    values = rng.integers(20, size=100).astype(float)
    assert (ascending_order(values) == np.argsort(values, kind="stable")).all()
    design, target = rng.standard_normal((50, 6)), rng.standard_normal(50)
    solved = solve_ridge(design.T @ design, design.T @ target, 0.0)
    assert solved == pytest.approx(np.linalg.lstsq(design, target)[0])


@pytest.mark.parametrize("size", [1, 2, 7, 8, 9, 31, 34])
def test_ridge_regression_matches_numpy_and_drops_a_feature_that_never_varied(size):
    rng = np.random.default_rng(size)
    design, target = rng.normal(size=(80, size)), rng.normal(size=80)
    gram, moment = design.T @ design, design.T @ target
    expected = np.linalg.solve(gram + 0.1 * np.diag(gram.diagonal()), moment)
    assert solve_ridge(np.tril(gram), moment, 0.1) == pytest.approx(expected)
    at = size // 2
    padded = np.insert(np.insert(np.tril(gram), at, 0, axis=0), at, 0, axis=1)
    assert solve_ridge(padded, np.insert(moment, at, 0), 0.1) == pytest.approx(np.insert(expected, at, 0))
