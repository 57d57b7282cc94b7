import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr, ndtri

from crawler.forecasting.settings import assignment_for
from strategies import Series
from strategies.copula import Copula
from strategies.distribution import even_levels
from strategies.morton import fold, unfold
from strategies.z1 import Surprises
from tests.support import stamps, vectors


def test_the_curve_matches_the_reference():
    folded = [case for case in vectors("zcurve")["to_zcurve"] if len(case["p"]) > 1 and max(case["p"]) < 1]
    unfolded = [case for case in vectors("zcurve")["from_zcurve"] if "out" in case]
    assert (len(folded) > 200, len(unfolded) > 50) == (True, True)
    for case in folded:
        assert (
            fold(case["p"]) == pytest.approx(case["out"], abs=1e-9) if "out" in case else 4.8 < abs(fold(case["p"])) < 7
        )
    for case in unfolded:
        assert unfold(case["z"], case["dim"]).tolist() == case["out"]


@pytest.mark.parametrize("dim", [2, 3])
def test_every_cell_comes_back_the_corners_too(dim):
    cells = np.vstack([np.random.default_rng(0).integers(1024, size=(5000, dim)), [0] * dim, [1023] * dim])
    np.testing.assert_array_equal(unfold(fold((cells + 0.5) / 1024), dim) * 1024, cells)
    assert fold([1.0] * dim) == fold([0.9999] * dim) == pytest.approx(-fold([0.0] * dim))


def percentiles(rho, size, seed=0, dim=2, tail=np.inf):
    shape = np.full((dim, dim), rho) + (1 - rho) * np.eye(dim)
    return stats.t(tail).cdf(stats.multivariate_t(shape=shape, df=tail, seed=seed).rvs(size))


@pytest.mark.parametrize(("rho", "deviation"), [(0.3, 1.17), (0, 1), (-0.3, 0.83)])
def test_correlation_shows_in_the_spread_of_z2(rho, deviation):
    assert fold(percentiles(rho, 200_000)).std() == pytest.approx(deviation, abs=0.01)


def forecast(strategy, name, values, steps=(1,)):
    series = Series(name, stamps(len(values)), np.array(values, float), len(values))
    strategy.learn(series, len(values))
    return strategy.forecast(series, steps)


def distance(distribution, samples):
    return np.abs(
        np.sort(samples).searchsorted(distribution.quantiles(even_levels(225))) / len(samples) - even_levels(225)
    ).max()


def test_the_names_choose_the_strategies():
    names = ("z1~a~70.json", "z2~a~b~70.json", "z3~a~b~c~70.json")
    assert [assignment_for(name, ()).use[0].strategy for name in names] == ["z1", "copula", "copula"]


@pytest.mark.parametrize(("strategy", "name"), [(Surprises, "z1~a~70.json"), (Copula, "z3~a~b~c~70.json")])
def test_they_start_from_the_standard_normal_and_stay_near_it_without_cause(strategy, name):
    normal = np.random.default_rng(1).standard_normal(100_000)
    for size in (1, 1000):
        assert distance(forecast(strategy(), name, normal[:size], [2])[0], normal) < 0.04


def test_z1_learns_bias_autocorrelation_and_fat_tails():
    rng = np.random.default_rng(0)
    assert forecast(Surprises(), "z1~", rng.normal(0.5, 1, 1000))[0].median == pytest.approx(0.5, abs=0.15)
    scores = [0.0]
    for shock in rng.normal(0, 0.6, 1000):
        scores.append(0.8 * scores[-1] + shock)
    near, far = forecast(Surprises(), "z1~", [*scores, 2.0], [1, 40])
    assert (near.median, np.ptp(near.quantiles([0.16, 0.84])) / 2) == pytest.approx((1.6, 0.6), abs=0.15)
    assert far.median == pytest.approx(0, abs=0.25)
    tail, body = forecast(Surprises(), "z1~", rng.standard_t(3, 1000) / 3**0.5)[0].quantiles([0.995, 0.75])
    assert tail / body > 1.3 * ndtri(0.995) / ndtri(0.75)


@pytest.mark.parametrize(("dim", "rho", "tail"), [(2, 0.8, np.inf), (2, -0.6, np.inf), (3, 0.6, 3)])
def test_the_copula_is_recovered_and_its_family_told(dim, rho, tail):
    strategy, truth = Copula(), fold(percentiles(rho, 100_000, 1, dim, tail))
    (found,) = forecast(strategy, f"z{dim}~", fold(percentiles(rho, 1000, 0, dim, tail)))
    assert distance(found, truth) < 0.04 < 0.1 < stats.kstest(truth, ndtr).statistic
    assert strategy.fitted[1][1] <= 5 if tail == 3 else strategy.fitted[1][1] >= 15


def test_the_copula_follows_a_correlation_that_changes_sign():
    history = fold(np.vstack([percentiles(0.8, 900), percentiles(-0.8, 120, seed=1)]))
    assert distance(forecast(Copula(), "z2~", history)[0], fold(percentiles(-0.8, 100_000))) < 0.06
