import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

from crawler.game.settlement import classic_noise_scale, settle, with_classic_noise
from tests.support import vectors


@pytest.mark.parametrize("case", vectors("settlement")["cases"], ids=lambda case: case["id"])
def test_classic_pays_as_the_original_back_end(case):
    pool = np.array(list(case["scenarios"].values())).reshape(-1, 225)
    result = settle("classic", pool, case["truth"], np.random.default_rng(0), case["windows"])
    expected = case["expected"]
    assert (result is not None) == expected["settled"]
    if result:
        paid = dict(zip(case["scenarios"], case["budget"] * (result.skill + result.subsidy), strict=True))
        assert paid == pytest.approx(expected["payments"], abs=1e-9)
        assert (result.window, result.winners) == (expected["window"], expected["rewarded"])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(some.integers(0, 2**32), some.integers(2, 8), some.integers(-12, 15))
def test_nearest_pays_the_five_nearest_a_player_at_any_scale(seed, players, magnitude):
    rng = np.random.default_rng(seed)
    pool, truth = rng.standard_normal((players, 225)), rng.standard_normal()
    nearest = sorted((abs(value - truth), owner) for owner in range(players) for value in pool[owner])[: 5 * players]
    expected = [sum(owner == player for _, owner in nearest) / 5 - 1 for player in range(players)]
    result = settle("nearest", pool * 10.0**magnitude, truth * 10.0**magnitude, rng)
    assert result.skill == pytest.approx(expected)
    assert result.subsidy == 0


@pytest.mark.parametrize("atom", [0.0, 3.0, -1e9])
def test_nearest_breaks_ties_fairly(atom):
    rng = np.random.default_rng(0)
    pool = np.full((2, 225), atom)
    pool[1, 75:] += abs(atom) + 1
    mean_pay = np.mean([settle("nearest", pool, atom, rng).skill[0] for _ in range(500)])
    assert mean_pay == pytest.approx(2 * 225 / 300 - 1, abs=0.04)


@pytest.mark.parametrize(("level", "deviation"), [(1.0, 1e-7), (5e6, 5e-4), (-5e6, 5e-4)])
def test_classic_noise_grows_with_large_values_of_either_sign(level, deviation):
    scenarios = np.full(225, level)
    noise = with_classic_noise(scenarios, np.random.default_rng(0)) - level
    assert classic_noise_scale(scenarios) == pytest.approx(deviation)
    assert noise.std() == pytest.approx(deviation, rel=0.2)
    assert np.abs(noise).min() > 0.099 * deviation
