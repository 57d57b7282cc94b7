import random

import numpy as np
import pytest

from crawler.exchange.embedded.official_sampler import OfficialSampler
from strategies.official_package import patch_official_package

SHAPES = {
    "noise": lambda rng, n: rng.standard_normal(n),
    "walk": lambda rng, n: 100 + rng.standard_normal(n).cumsum(),
    "counter": lambda rng, n: 1.0 + rng.poisson(0.02, n).cumsum() + (np.arange(n) % 2),
    "die": lambda rng, n: rng.integers(1, 7, n).astype(float),
    "prices": lambda rng, n: (50 + 0.01 * rng.integers(-3, 4, n).cumsum()).round(2),
    "gappy grid": lambda rng, n: rng.choice([0.0, 0.25, 0.5, 3.0, 40.0], n),
    "constant": lambda rng, n: np.full(n, 3.0),
    "huge": lambda rng, n: 1e99 * (5 + rng.random(n)),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("shape", SHAPES)
def test_it_gives_the_scenarios_of_the_official_package(shape):
    patch_official_package()
    from microprediction.samplers import fox_sample

    for seed in range(12):
        rng = np.random.default_rng(seed)
        size, name = [25, 300, 500, 1000][seed % 4], "z1~a~70.json" if seed == 5 else "a.json"
        values, times = SHAPES[shape](rng, size), (rng.choice([0.2, 5, 60]) * rng.uniform(0.8, 1.2, size)).cumsum()
        sampler = OfficialSampler(seed)
        random.seed(seed)
        np.random.seed(seed)
        for delay in (70, 3555):
            expected = fox_sample(values[::-1].tolist(), times[::-1].tolist(), delay, 225, name)
            assert sampler.scenarios(name, times, values, delay, 225).tolist() == list(expected)


def test_a_grid_too_fine_to_list_is_sampled():
    values = np.tile([0.0, 1.0, 2.0, 3.0, 1e15], 20)
    scenarios = OfficialSampler(0).scenarios("a.json", 60.0 * np.arange(100), values, 70, 225)
    assert len(scenarios) == 225
    assert np.isfinite(scenarios).all()
