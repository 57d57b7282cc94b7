import numpy as np
import pytest

from strategies.kde import KernelDensity
from tests.support import series


def forecast(values, step=1, **options):
    return KernelDensity(KernelDensity.Options(**options)).forecast(series(values), [step])[0]


def test_it_matches_drawing_from_the_kernels():
    rng = np.random.default_rng(0)
    values = rng.exponential(1, 150)
    weights = 0.5 ** (np.arange(150)[::-1] / 60)
    weights /= weights.sum()
    silverman = 0.9 * np.subtract(*np.quantile(values, [0.75, 0.25])) / 1.349 * (weights @ weights) ** 0.2
    draws = rng.choice(values, 400_000, p=weights) + silverman * 3**0.5 * rng.uniform(-1, 1, 400_000)
    levels = [0.05, 0.25, 0.5, 0.75, 0.95]
    assert forecast(values, of="levels", bandwidth=1).quantiles(levels) == pytest.approx(
        np.quantile(draws, levels), abs=0.03
    )


def test_noise_is_forecast_by_its_levels_and_a_walk_by_its_changes():
    noise = np.random.default_rng(1).standard_normal(500)
    noise[-1] = 3
    assert forecast(noise).median == pytest.approx(0, abs=0.3)
    walk = forecast(noise.cumsum(), step=4)
    assert walk.median == pytest.approx(noise.sum(), abs=0.8)
    assert np.diff(walk.quantiles([0.16, 0.84]))[0] / 2 == pytest.approx(2, rel=0.25)


def test_recent_values_count_for_more():
    assert forecast([0.0] * 100 + [1.0] * 50, of="levels", half_life=20).median == pytest.approx(1, abs=0.4)


def test_constant_data_is_one_atom():
    assert forecast([7.0] * 30).atoms() == pytest.approx({7: 1})
