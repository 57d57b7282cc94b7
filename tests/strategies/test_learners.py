import numpy as np
import pytest
from pydantic import ValidationError

from crawler.forecasting.registry import missing_extra, strategy_class
from strategies import Distribution, Series, Strategy
from strategies.boosted import BoostedTrees
from strategies.donate import Donate
from strategies.lstm import Network, sequences
from strategies.trees import grow_forest
from strategies.windows import EXTRAS, ages_of, examples
from tests.support import series, stamps

QUICKER = {"lstm": {"updates": 200}}


def build(name, **options):
    kind = strategy_class(name)
    if missing := missing_extra(kind):
        pytest.skip(missing)
    return kind(kind.Options(**QUICKER.get(name, {}), **options))


def grouped(columns):
    group = {}
    for name, values in columns.items():
        group[name] = Series(
            name, stamps(20)[-len(values) :] if len(values) < 20 else stamps(len(values)), values, len(values), group
        )
    return group


@pytest.mark.parametrize("name", ["neighbours", "forest", "boosted", "lstm"])
def test_a_stream_of_twelve_values_borrows_from_the_others(name):
    rng = np.random.default_rng(0)

    def sawtooth(length):
        phase, scale = rng.integers(5), 10 ** rng.uniform(-3, 6)
        return scale * (10 + (phase + np.arange(length)) % 5 + 0.05 * rng.standard_normal(length))

    short = [sawtooth(13) for _ in range(10)]
    group = grouped({f"long{index}": sawtooth(20) for index in range(60)} | {"short": short[0][:12]})
    strategy = build(name)
    assert strategy.forecast(group["short"], [1]) == []
    strategy.adopt(strategy.fit(group["short"], [1]))
    misses = [abs(strategy.forecast(series(own[:12]), [1])[0].median - own[12]) / own.std() for own in short]
    assert np.mean(misses) < 0.25  # the mean of twelve misses by 0.85
    assert build(name, pooled=False).fit(group["short"], [1]) is None


@pytest.mark.parametrize("name", ["boosted", "lstm"])
def test_a_sibling_that_leads_is_found_and_used(name):
    rng = np.random.default_rng(0)
    leader = rng.standard_normal(700)
    follower = np.roll(leader, 1) + 0.1 * rng.standard_normal(700)
    group = grouped({"noise": rng.standard_normal(700), "leader": leader, "follower": follower})
    misses = []
    for strategy in (build(name, siblings=1, lags="1-3"), build(name, pooled=False, lags="1-3")):
        strategy.adopt(strategy.fit(group["follower"].before(100), [1]))
        medians = [strategy.forecast(group["follower"].before(back), [1])[0].median for back in range(100, 0, -1)]
        misses.append(np.abs(medians - follower[600:]).mean())
    assert misses[0] < 0.5 * misses[1]


def test_siblings_end_at_the_streams_own_time():
    group = grouped({"own": np.arange(30.0), "other": np.arange(40.0)})
    group["later"] = Series("later", stamps(40)[35:], np.ones(5), 5)
    siblings = group["own"].before(5).siblings
    assert list(siblings) == ["other"]
    assert (siblings["other"].values[-1], siblings["other"].count, siblings["other"].group) == (24, 25, None)


def test_examples_pair_the_named_lags_with_resolved_targets():
    values = np.arange(60.0) ** 2
    seen = examples([series(values)], ages_of(range(5, 21), 5), 5, 1000)
    features, centres, scales = (column[-1] for column in seen.windows)
    assert seen.outcomes[-1] == values[59]
    assert centres + scales * features[:-EXTRAS] == pytest.approx(values[59 - 20 : 59 - 4])


def test_pooling_and_siblings_exclude_each_other():
    with pytest.raises(ValidationError, match="choose one"):
        strategy_class("boosted").Options(siblings=2, pooled=True)


def table():
    rng = np.random.default_rng(0)
    features = rng.integers(-4, 5, (300, 4)).astype(np.float32) / 3  # many rows lie exactly on a threshold
    return features, features[:, 0] * features[:, 1] + rng.standard_normal(300), rng


def test_boosted_arrays_predict_as_xgboost_does():
    xgboost = pytest.importorskip("xgboost", reason="needs the extra `boosted`")
    features, targets, _ = table()
    rows = xgboost.DMatrix(features, targets, base_margin=np.zeros((300, 2)), nthread=1)
    booster = xgboost.train({"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.7], "nthread": 1}, rows, 10)
    assert np.array(list(map(BoostedTrees.of(booster), features))) == pytest.approx(booster.predict(rows), abs=1e-5)


def test_forest_arrays_reach_the_leaves_that_scikit_learn_does():
    pytest.importorskip("sklearn", reason="needs the extra `forest`")
    features, targets, rng = table()
    trees, forest = grow_forest(features, targets, 5, 3, rng)
    assert np.array_equal([trees.leaves(row) - trees.roots for row in features], forest.apply(features))


def test_the_lstm_kernel_computes_what_pytorch_does():
    torch = pytest.importorskip("torch", reason="needs the extra `lstm`")
    lstm, head = torch.nn.LSTM(2 + EXTRAS, 6, batch_first=True), torch.nn.Linear(6, 7)
    features = np.random.default_rng(0).standard_normal((4, 2 * 5 + EXTRAS)).astype(np.float32)
    network = Network.of(lstm, head)
    expected = head(lstm(torch.tensor(sequences(features, 5)))[0][:, -1]).detach().numpy()
    assert np.array([network.quantiles(network.embedding(row)) for row in features]) == pytest.approx(
        expected, abs=1e-5
    )


class SaysItsFit(Strategy):
    refit_every = 1

    def adopt(self, fitted):
        self.value = fitted

    def forecast(self, series, steps):
        return [Distribution.point(self.value)]


def test_donate_weighs_the_last_five_fits():
    strategy = Donate(SaysItsFit(), 5)
    for fit in range(1, 8):
        strategy.adopt(float(fit))
    assert strategy.forecast(series([0]), [1])[0].atoms() == {3: 1 / 16, 4: 1 / 16, 5: 1 / 8, 6: 1 / 4, 7: 1 / 2}
