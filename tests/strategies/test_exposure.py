import numpy as np
import pytest
from scipy.optimize import minimize

from strategies import CrossSection, Distribution
from strategies.common_scale import Scale
from strategies.donate import donate_weights
from strategies.exposure import Neutralize, Penalize, Standardize, feature, neutralized, penalized, uniform_ranks
from tests.support import series, vectors

NUMERBLOX = vectors("numerblox")
SCORES, FEATURES = np.array(NUMERBLOX["scores"]), np.array(NUMERBLOX["features"])


def exposures(scores, features):
    return np.corrcoef(scores, features.T)[0, 1:]


def test_ranks_match_numerblox():
    assert uniform_ranks(SCORES) == pytest.approx(NUMERBLOX["standardized"])
    assert uniform_ranks(np.array([3.0, 1, 3, 9])).tolist() == [0.5, 0.125, 0.5, 0.875]


@pytest.mark.parametrize("proportion", ["0.5", "1.0"])
def test_neutralizing_matches_numerblox(proportion):
    ours = neutralized(SCORES, FEATURES, float(proportion))
    assert ours / ours.std(ddof=1) == pytest.approx(NUMERBLOX["neutralized"][proportion])


def test_mean_and_donate_match_numerblox():
    for count, weights in NUMERBLOX["donate_weights"].items():
        assert donate_weights(int(count)).tolist() == weights
    ranks = np.column_stack([uniform_ranks(column) for column in np.array(NUMERBLOX["members"]).T])
    for key, weights in (("mean", np.ones(5)), ("donated", donate_weights(5))):
        ours = [Distribution.mixture([Distribution.point(each) for each in row], weights).mean for row in ranks]
        assert ours == pytest.approx(NUMERBLOX[key])


def test_penalizing_meets_the_limit_like_numerblox_and_changes_no_more():
    ours, theirs = penalized(SCORES, FEATURES, 0.1), np.array(NUMERBLOX["penalized"])
    assert np.abs(exposures(ours, FEATURES)).max() == pytest.approx(0.1)
    assert np.abs(exposures(theirs, FEATURES)).max() < 0.101
    assert np.corrcoef(ours, theirs)[0, 1] > 0.98
    assert np.linalg.norm(ours - SCORES) <= np.linalg.norm(theirs - SCORES)


@pytest.mark.parametrize("seed", range(4))
def test_penalizing_is_the_smallest_change(seed):
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((15, 3)) + rng.standard_normal((15, 1))
    scores = features @ rng.standard_normal(3) + rng.standard_normal(15)
    limit = {"type": "ineq", "fun": lambda x: 0.2 - np.abs(exposures(x, features))}
    start = neutralized(scores, features, 0.95)
    best = minimize(
        lambda x: ((x - scores) ** 2).sum(), start, constraints=limit, options={"ftol": 1e-10, "maxiter": 500}
    )
    ours = penalized(scores, features, 0.2)
    assert np.abs(exposures(ours, features)).max() <= 0.2 + 1e-9
    assert ((ours - scores) ** 2).sum() == pytest.approx(best.fun, rel=1e-4)


def section(units):
    rng = np.random.default_rng(0)
    walks = [series(unit * (100 + rng.standard_normal(80).cumsum())) for unit in units]
    forecasts = [
        Distribution.normal(walk.values[-1] + 0.2 * (walk.values[-1] - walk.values[-13]) + unit * rng.normal(), unit)
        for walk, unit in zip(walks, units, strict=True)
    ]
    return CrossSection(walks, forecasts, [1] * len(units), np.full(len(units), np.nan))


@pytest.mark.parametrize("step", [Standardize(), Neutralize(), Penalize()], ids=lambda step: type(step).__name__)
def test_a_step_shifts_each_stream_in_its_own_units(step):
    units = 10.0 ** np.arange(-10, 10)
    plain, scaled = section(np.ones(20)), section(units)
    moved = 0
    for before, after, after_scaled, unit in zip(
        plain.distributions, step.apply(plain), step.apply(scaled), units, strict=True
    ):
        assert after_scaled.values / unit == pytest.approx(after.values)
        assert np.ptp(after.values - before.values) < 1e-9
        moved += abs(after.median - before.median)
    assert 0.5 < moved < 40


def test_full_neutralizing_leaves_no_exposure_and_zero_strength_changes_nothing():
    group = section(np.ones(20))
    after = CrossSection(
        group.series, Neutralize(Neutralize.Options(proportion=1)).apply(group), group.steps, group.crowd
    )
    momentum = feature(group, "momentum")[:, None]
    assert exposures(group.changes, momentum)[0] > 0.3
    assert exposures(after.changes, momentum)[0] == pytest.approx(0, abs=1e-9)
    for idle in (
        Neutralize(Neutralize.Options(proportion=0)),
        Standardize(Standardize.Options(proportion=0)),
        Penalize(Penalize.Options(max_exposure=1)),
    ):
        assert all(
            np.array_equal(a.values, b.values) for a, b in zip(idle.apply(group), group.distributions, strict=True)
        )


def targets(bins=None, count=60):
    """A cross-section of targets, whose forecasts lean on a feature column."""
    rng = np.random.default_rng(0)
    size = rng.standard_normal(count)
    leaning = 0.6 * size + 0.5 * rng.standard_normal(count)
    if bins is None:
        histories = rng.random((count, 40))
        forecasts = [Distribution.from_samples(rng.random(400) ** np.exp(-each / 3)) for each in leaning]
    else:
        histories = rng.choice(bins, (count, 40))
        forecasts = [Distribution.from_atoms(bins, [1, 4, 10, 4, 1] * np.exp(each * bins)) for each in leaning]
    columns = {"Feature_size": size, "other": rng.random(count)}
    return CrossSection(list(map(series, histories)), forecasts, [1] * count, np.full(count, np.nan), columns)


@pytest.mark.parametrize("bins", [np.arange(5) / 4, None], ids=["binned", "continuous"])
def test_on_one_scale_the_values_are_neutralised_within_their_support(bins):
    group = targets(bins)
    after = Neutralize(Neutralize.Options(columns="feature_*", proportion=1)).apply(group)
    means, size = np.array([each.mean for each in after]), group.columns["Feature_size"]
    slope, _ = np.polyfit(size, group.means, 1)
    assert means == pytest.approx(group.means - slope * (size - size.mean()), abs=2e-3)
    assert exposures(group.means, size[:, None]) > 0.6
    values = np.concatenate([each.quantiles(np.linspace(0, 1, 226)) for each in after])
    assert 0 <= values.min() <= values.max() <= 1
    assert bins is None or set(values) == set(bins)


def test_standardizing_targets_keeps_their_order():
    group = targets(np.arange(5) / 4)
    means = np.array([each.mean for each in Standardize().apply(group)])
    assert (means.argsort() == group.means.argsort()).all()
    assert np.diff(np.sort(means)) == pytest.approx(np.ptp(means) / 59, rel=1e-3)
    by_change = Standardize(Standardize.Options(acts_on="changes")).apply(group)
    assert (np.argsort([each.mean for each in by_change]) != group.means.argsort()).any()


def test_targets_and_returns_share_a_scale_and_prices_do_not():
    rng = np.random.default_rng(0)
    returns = rng.standard_normal((50, 200)) * rng.uniform(0.01, 0.03, (50, 1))
    assert Scale.of(returns).is_shared
    assert Scale.of(rng.integers(5, size=(50, 1)) / 4).is_shared
    assert not Scale.of(100 * np.exp(returns.cumsum(1))).is_shared
    assert not Scale.of(np.repeat([[1.0], [20], [300]], 50, axis=1)).is_shared


def test_a_features_unit_and_gaps_do_not_matter():
    filled = FEATURES.copy()
    filled[3, 0] = np.delete(FEATURES[:, 0], 3).mean()
    awkward = np.column_stack([FEATURES * [1e12, 1, 1e-12], np.ones(40), np.full(40, np.nan)])
    awkward[3, 0] = np.nan
    assert neutralized(SCORES, awkward) == pytest.approx(neutralized(SCORES, filled))
    assert (neutralized(SCORES, np.ones((40, 2))) == SCORES).all()
