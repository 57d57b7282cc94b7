"""The default ensemble against processes whose true distribution is known."""

import numpy as np
import pytest

from crawler.analysis.scores import coverage
from crawler.game.scenario_scores import score_scenarios
from strategies import Distribution
from strategies.distribution import even_levels
from tests.support import pipeline, stamps

NORMAL = Distribution.normal(0, 1).quantiles(even_levels(225))


def forecasts(values, first, step=1, use=None):
    """The forecast for each value from `first` on, made `step` points before it."""
    values, made = np.array(values, float), []
    times, crawler = stamps(len(values)), pipeline(use, delays=[60 * step - 30])
    for end in range(first - step + 1, len(values) - step + 1):
        crawler.observe(times[:end], values[:end])
        made.append(crawler.forecast()[0])
    return made


def crps(scenarios, truths):
    return np.mean([score_scenarios(own, truth, 0.5)[0] for own, truth in zip(scenarios, truths, strict=True)])


def known_processes():
    """Each as a name, the step, the mean and deviation given the past, and a link from there to the values."""
    rng, rows = np.random.default_rng(0), np.arange(900)
    yield "a cycle of 37 points", 5, 10 * np.sin(2 * np.pi * rows / 37) ** 3, np.ones(900), None
    yield "a cycle of 11.3 points", 3, 5 * np.sin(2 * np.pi * rows / 11.3), np.ones(900), None
    yield "a trend", 10, 0.5 * rows, np.ones(900), None
    yield "spells of volatility", 1, np.zeros(900), np.exp(1.5 * np.sin(rows / 40)), None
    yield "a log scale", 1, 2 * np.sin(rows / 8), np.full(900, 0.3), np.exp
    yield "a bound", 1, 2 * np.sin(rows / 8), np.full(900, 0.5), lambda x: np.maximum(x, 0)
    yield "counts", 2, 4 + 3 * np.sin(rows / 10), np.ones(900), np.round
    yield "regimes", 1, rng.normal(0, 3, 6).repeat(150), np.ones(900), None


PROCESSES = {name: rest for name, *rest in known_processes()}


@pytest.mark.parametrize("name", PROCESSES)
def test_it_comes_near_one_who_knows_the_process(name):
    step, mean, deviation, link = PROCESSES[name]
    link = link or (lambda x: x)
    values = link(mean + deviation * np.random.default_rng(1).standard_normal(len(mean)))
    ours = [forecast.scenarios() for forecast in forecasts(values, 500, step)]
    ideal = link(mean[500:, None] + deviation[500:, None] * NORMAL)
    assert crps(ours, values[500:]) < 1.25 * crps(ideal, values[500:])


def test_a_walk_is_not_overfitted():
    values = np.random.default_rng(0).standard_normal(1500).cumsum()
    ours = [forecast.scenarios() for forecast in forecasts(values, 300, 4)]
    assert crps(ours, values[300:]) < 1.04 * crps(values[296:-4, None] + 2 * NORMAL, values[300:])


def test_a_spike_is_expected_to_decay():
    rng, values = np.random.default_rng(0), [0.0]
    for row in range(700):
        values.append(0.6 * values[-1] + rng.normal(0, 0.3) + 30 * (rng.random() < 0.03 or row == 697))
    assert forecasts(values, 700)[0].median == pytest.approx(0.6 * values[699], rel=0.25)


def test_an_angle_may_wrap_around():
    values = (np.random.default_rng(0).normal(0, 0.05, 1500).cumsum() % 1)[:1500]
    near_the_top = [each for each, last in zip(forecasts(values, 700), values[699:], strict=False) if last > 0.98]
    wrapped = np.mean([each.distribution.cdf(0.2) for each in near_the_top])
    in_between = np.mean([each.distribution.cdf(0.7) for each in near_the_top]) - wrapped
    assert 0.2 < wrapped < 0.55
    assert in_between < wrapped / 2


def test_a_die_gets_about_a_sixth_on_each_face():
    rolls = np.random.default_rng(0).integers(1, 7, 700)
    scenarios = np.array([each.scenarios() for each in forecasts(rolls, 600)])
    assert np.isin(scenarios, range(1, 7)).mean() > 0.995
    assert [np.mean(scenarios == face) for face in range(1, 7)] == pytest.approx([1 / 6] * 6, abs=0.04)


@pytest.mark.parametrize("use", [None, ["kde"], ["ar"]], ids=str)
def test_repeats_and_ticks_are_respected_whatever_the_strategy(use):
    rng = np.random.default_rng(0)
    prices = (1000 + (rng.normal(0, 5, 700) * (rng.random(700) < 0.6)).cumsum()).round(2)
    scenarios = np.array([each.scenarios() for each in forecasts(prices, 500, use=use)])
    assert (scenarios == scenarios.round(2)).all()
    assert np.mean(scenarios == prices[499:-1, None]) == pytest.approx(0.4, abs=0.07)


def test_a_dozen_points_are_enough_to_be_useful():
    samples = np.random.default_rng(0).normal(50, 2, (150, 13))
    ours = [forecasts(values, 12)[0].scenarios() for values in samples]
    assert crps(ours, samples[:, -1]) < 1.2 * crps([50 + 2 * NORMAL] * 150, samples[:, -1])


def test_weight_moves_to_the_member_that_earns_it():
    rng, values = np.random.default_rng(0), [0.2, 0.9, 0.5, 0.1, 0.7]
    for _ in range(400):
        values.append(1 - values[-5] + rng.normal(0, 0.01))
    crawler = pipeline([{"strategy": "kde", "weight": 20}, {"strategy": "lag_reversal", "options": {"centre": 0.5}}])
    for end in range(1, len(values)):
        crawler.observe(stamps(end), np.array(values[:end]))
        crawler.forecast()
    at_70 = {name: (weight, score) for delay, name, weight, score in crawler.member_scores() if delay == 70}
    assert at_70["lag_reversal"][0] > 0.9
    assert at_70["lag_reversal"][1] == pytest.approx(0.01 / np.sqrt(np.pi), rel=0.3)


def test_a_member_that_is_too_wide_is_recalibrated():
    rng = np.random.default_rng(0)
    values, blurred = rng.standard_normal(3000), [{"strategy": "kde", "options": {"bandwidth": 3.5}}]
    made = forecasts(values, 100, use=blurred)
    places = np.array([each.distribution.cdf(truth) for each, truth in zip(made, values[100:], strict=True)])
    assert coverage(places[:100])[50] > 0.62
    assert coverage(places[-1500:])[50] == pytest.approx(0.5, abs=0.05)


def test_forecasts_are_free_of_level_and_scale():
    values = np.random.default_rng(0).standard_normal(400).cumsum()
    plain = forecasts(values, 399)[0].scenarios()
    for scale in (1e-12, 1e15):
        assert forecasts(scale * values, 399)[0].scenarios() / scale == pytest.approx(plain, abs=0.02)


def test_a_restored_pipeline_goes_on_exactly_as_the_original():
    values, times = np.random.default_rng(0).poisson(9, 400).astype(float), stamps(400)
    original, restored = pipeline(), pipeline()
    original.observe(times[:300], values[:300])
    original.forecast()
    restored.restore(original.history.state(), original.model_state())
    for end in range(301, 400):
        for each in (original, restored):
            each.observe(times[:end], values[:end])
        for ours, theirs in zip(original.forecast(), restored.forecast(), strict=True):
            assert (ours.scenarios() == theirs.scenarios()).all()
