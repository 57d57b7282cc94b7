import numpy as np
import pandas as pd
import pytest

from strategies.memory import BIN_LEAD, DAY, FIVE_MINUTES, TIERS, Memory, Tier

START = 20_000 * DAY


def filled(width, times, values, cuts=()):
    tier = Tier(width)
    for rows in np.split(np.arange(len(times)), cuts):
        if len(rows):
            tier.extend(times[rows], values[rows], values[: rows[-1] + 1])
    return tier


@pytest.mark.parametrize("seed", range(12))
def test_a_tier_holds_the_newest_means_however_the_points_came(seed):
    rng = np.random.default_rng(seed)
    width = rng.choice(list(TIERS))
    gaps = rng.exponential(width * rng.uniform(0.1, 4), 6000) * np.where(rng.random(6000) < 0.001, 3000, 1)
    times, values = START + gaps.cumsum(), rng.normal(5, 2, 6000)
    tier = filled(width, times, values, np.sort(rng.integers(6000, size=rng.choice([0, 5, 3000]))))
    expected = pd.Series(values).groupby((times + BIN_LEAD) // width).mean()
    expected = expected[expected.index > expected.index[-1] - TIERS[width][0]]
    middles, means = tier.points()
    assert means == pytest.approx(expected.to_numpy(), abs=1e-5)
    assert middles == pytest.approx((expected.index.to_numpy() + 0.5) * width - BIN_LEAD)


@pytest.mark.parametrize(("offset", "scale", "size"), [(10, 1, 4), (1e12, 1, 8), (0, 1e-60, 8), (0, 1e60, 8)])
def test_32_bits_are_used_only_where_they_lose_nothing(offset, scale, size):
    noise = np.random.default_rng(0).standard_normal(500)
    tier = filled(FIVE_MINUTES, START + 300.0 * np.arange(500), offset + scale * noise, [100, 101])
    assert tier.means.itemsize == size
    assert (tier.means - offset) / scale == pytest.approx(noise, abs=1e-3)


@pytest.mark.parametrize(("gap", "widths"), [(1, [60, 300, DAY]), (60, [300, DAY]), (3600, [DAY]), (DAY, [])])
def test_a_stream_keeps_only_the_tiers_that_say_more_than_its_points(gap, widths):
    memory = Memory()
    memory.extend(START + gap * np.arange(3000.0), np.arange(3000.0), 3000, gap)
    assert list(memory.tiers) == widths
