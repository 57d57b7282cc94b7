import numpy as np
import pytest

from crawler.forecasting.registry import POST_PROCESSOR, STRATEGY, find_class, installed, is_built_in, missing_extra
from strategies import Distribution, PointStrategy, Strategy
from strategies.check import check_strategy

# These two need a model and a user's file, and are checked in their own tests.
ELSEWHERE = ("chronos", "microcrawler")
QUICKER = {"lstm": {"updates": 15}, "boosted": {"rounds": 10}, "forest": {"trees": 10}}
BUILT_IN = [
    pytest.param(kind, name, id=name)
    for kind in (STRATEGY, POST_PROCESSOR)
    for name in installed(kind)
    if is_built_in(kind, name) and name not in ELSEWHERE
]


def failures(kind, **options):
    return {check: detail for check, passed, detail in check_strategy(kind, **options) if not passed}


@pytest.mark.parametrize(("kind", "name"), BUILT_IN)
def test_every_built_in_passes(kind, name):
    found = find_class(kind, name)
    if missing := missing_extra(found):
        pytest.skip(missing)
    assert failures(found, **QUICKER.get(name, {})) == {}


class Unseeded(PointStrategy):
    def predict(self, series, step):
        return series.values[-1] * (1 + 1e-9 * np.random.default_rng().random())


class Forgetful(PointStrategy):
    def predict(self, series, step):
        return series.values[-1]

    def state(self):
        return {}


class FixedWidth(Strategy):
    def forecast(self, series, steps):
        return [Distribution.normal(series.values[-1], 1.0)] * len(steps)


class NeverForgets(Strategy):
    def forecast(self, series, steps):
        return [Distribution.normal(series.values[-1], series.values.std())] * len(steps)


class Numbers(Strategy):
    def forecast(self, series, steps):
        return [1.0] * len(steps)


class Meddler(PointStrategy):
    def predict(self, series, step):
        series.values.sort()
        return series.values[-1]


class Silent(Strategy):
    def forecast(self, series, steps):
        return []


@pytest.mark.parametrize(
    ("kind", "check", "words"),
    [
        (Unseeded, "determinism", "self.seed"),
        (Forgetful, "save and restore", "restored"),
        (FixedWidth, "awkward series", "1e-12"),
        (NeverForgets, "awkward series", "jump"),
        (Numbers, "valid output", "list of Distribution"),
        (Meddler, "valid output", "changed the values"),
        (Silent, "valid output", "abstains"),
    ],
)
def test_a_flaw_is_found_and_named(kind, check, words):
    assert words in failures(kind)[check]


@pytest.mark.parametrize("at", [3, 155, 499, 520])
def test_a_crash_is_filed_as_a_crash_whichever_check_meets_it(at):
    class Fragile(PointStrategy):
        def predict(self, series, step):
            return series.values[-1] * {True: 1}[series.count != at]

    found = failures(Fragile)
    assert list(found) == ["crash"]
    assert "KeyError" in found["crash"]
