import numpy as np
import pytest
from scipy.stats import gmean, norm

from crawler.forecasting.ensemblers import combine
from crawler.forecasting.post import with_distribution
from crawler.forecasting.settings import Assignment
from crawler.game.forecast import Forecast
from crawler.game.grid import Grid
from strategies import Distribution
from strategies.distribution import pack


def combined(ensemble, parts, strategy="kde", weights=(1, 1)):
    use = [{"strategy": strategy, "label": str(index), "weight": weight} for index, weight in enumerate(weights)]
    return combine(Assignment.model_validate({"use": use, "ensemble": ensemble}), pack(parts))


def test_the_mean_is_of_densities_by_weight():
    mixed = combined("mean", [Distribution.point(1), Distribution.point(5)], weights=(3, 1))
    assert mixed.atoms() == {1: 0.75, 5: 0.25}


def test_the_geometric_mean_of_normal_densities_is_normal():
    levels = np.linspace(0, 1, 2001)
    standard = norm.ppf(levels.clip(1e-7, 1 - 1e-7))
    joint = combined("geometric", [Distribution(standard, levels), Distribution(1 + 2 * standard, levels)])
    precision = (1 + 1 / 4) / 2
    expected = norm.ppf([0.1, 0.5, 0.9], (1 / 4) / 2 / precision, precision**-0.5)
    assert joint.quantiles([0.1, 0.5, 0.9]) == pytest.approx(expected, abs=0.03)


def test_the_geometric_mean_keeps_shared_atoms_and_survives_disjoint_members():
    joint = combined("geometric", [Distribution.from_atoms([0, 1], [0.9, 0.1]), Distribution.from_atoms([0, 1])])
    assert joint.atoms() == pytest.approx({0: 0.75, 1: 0.25}, abs=1e-3)
    apart = combined("geometric", [Distribution.normal(-100, 1), Distribution.normal(100, 1)])
    assert apart.cdf(0) == pytest.approx(0.5)


def test_positive_point_forecasts_get_the_geometric_mean_of_their_values():
    parts = [Distribution.normal(2, 1), Distribution.normal(50, 1)]
    assert combined("geometric", parts, "last").median == pytest.approx(gmean([2, 50]))


def test_a_shifted_count_stays_a_count():
    before = Forecast(70, Distribution.from_atoms([0, 1, 2]), Grid(1.0))
    scenarios = with_distribution(before, before.distribution.shifted(0.3)).scenarios()
    assert set(scenarios) == {0, 1, 2, 3}
    assert scenarios.mean() == pytest.approx(1.3, abs=0.02)
