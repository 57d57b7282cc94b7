"""The paired test and the sweep, on simulated scores."""

import numpy as np
import pytest

from benchmarks.verdict import CASES, Case, called_different, rates, simulated
from crawler.analysis.comparison import LEVEL, PairedScores, compare
from crawler.analysis.leads import Lead
from crawler.analysis.sweep import Sweep, judge, split_times
from crawler.config import Config
from crawler.errors import InputError
from tests.support import START, make_recording

TIMES = np.arange(400.0)


def scores(ours, others, stream="s", pay=0.0, lag=1):
    times = TIMES[: len(ours)]
    return PairedScores(stream, Lead("delay", lag), lag, times - lag, times, ours, others, pay + 0 * times)


@pytest.mark.parametrize("case", CASES)
def test_equals_are_seldom_called_different(case):
    assert called_different(rates(CASES[case], 300)[0]) <= LEVEL


@pytest.mark.parametrize("case", [Case(), Case(memory=0.9, lags=(2, 16)), Case(tails=1.5, volatility=1.0, streams=2)])
def test_a_better_one_is_found(case):
    assert rates(case, 40, our_error=0.4)[0]["better"] >= 36


def test_rare_large_losses_do_not_pass_for_a_gain():
    rng = np.random.default_rng(0)
    found = [compare([scores(0.9 + 5.0 * (rng.random(400) < 0.02), np.ones(400))])["verdict"] for _ in range(400)]
    assert found.count("no clear difference") >= (1 - LEVEL) * 400


def test_copies_of_a_stream_add_no_evidence():
    (one,) = simulated(Case(), np.random.default_rng(0), 0.9)
    copies = [one._replace(stream=str(at), crps=at * one.crps, other_crps=at * one.other_crps) for at in range(1, 30)]
    assert compare(copies)["crps"] == pytest.approx(compare([one])["crps"])
    assert compare([one])["crps"]["difference"] == pytest.approx(one.crps.mean() / one.other_crps.mean() - 1)


def test_the_verdicts():
    rng = np.random.default_rng(0)
    low, high = rng.random(400), 1 + rng.random(400)
    assert compare([scores(low, low)])["verdict"] == "identical"
    assert compare([scores(low, high)])["verdict"] == "better"
    assert compare([scores(high, low)])["verdict"] == "worse"
    assert compare([scores(low, low, pay=high)])["verdict"] == "better"
    assert compare([scores(low, high, pay=-high)])["verdict"] == "mixed"
    assert compare([scores(low[:39], high[:39])])["verdict"] == "too few points"
    assert compare([scores(low, high, lag=101)])["verdict"] == "too few points"


def test_a_sweep_chooses_on_the_earlier_half_and_reports_on_the_later():
    base = 1 + np.random.default_rng(0).random(400)
    early_gain, late_gain = base * np.where(TIMES <= 204, 0.9, 1.1), base * np.where(TIMES <= 204, 1, 0.5)
    pairs = [[scores(each, base, lag=5)] for each in (late_gain, early_gain)]
    judged = judge(["late", "early", "broken"], [*pairs, None], {"s": 200})
    assert (judged["chosen"], judged["verdict"], judged["scored"]) == ("early", "worse", 195)
    assert judged["crps"]["difference"] == pytest.approx(0.1)
    assert [row["crashed"] for row in judged["values"]] == [False, False, True]


def test_the_best_of_many_equals_is_seldom_called_better():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(150):
        base, *others = rng.exponential(size=(9, 400))
        verdicts.append(judge(range(8), [[scores(each, base)] for each in others], {"s": 200})["verdict"])
    assert verdicts.count("no clear difference") >= (1 - LEVEL) * 150


def test_streams_that_were_live_together_are_split_together():
    starts = {"a": 0, "b": 3000, "apart": 10**6}
    splits = split_times([make_recording(name, np.zeros(101), start=START + at) for name, at in starts.items()])
    assert splits == {"a": START + 4500, "b": START + 4500, "apart": START + 10**6 + 3000}


PLAN = Config.model_validate(
    {"strategies": [{"use": ["ar", {"strategy": "lag_reversal", "weight": 3}], "post": ["neutralize"]}]}
).plan()


def test_a_sweep_changes_one_setting():
    first, second = (each.strategies[0] for each in Sweep.parse("lag_reversal.lags=5-7,[1,3]").plans(PLAN))
    assert (first.use[1].options.lags, second.use[1].options.lags) == ((5, 6, 7), (1, 3))
    assert (second.use[0], second.use[1].weight, second.post) == (PLAN.strategies[0].use[0], 3, first.post)
    assert Sweep.parse("proportion = 0, 1").plans(PLAN)[1].strategies[0].post[0].options.proportion == 1
    assert Sweep.parse("bankroll.confidence=1,2").plans(PLAN)[1].bankroll.confidence == 2
    assert Sweep.parse("ensemble=mean,learned").plans(Config().plan())[0].strategies[0].ensemble == "mean"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("lags", "OPTION=A,B,C"),
        ("lags=[1,2", "OPTION=A,B,C"),
        ("ar.lags=1", "from 2 to 32 values"),
        ("lags=1,2", "ar.lags, lag_reversal.lags"),
        ("neutralize.proportoin=0,1", "did you mean neutralize.proportion"),
        ("proportion=1,2", "cannot be 2: it should be less than or equal to 1"),
    ],
)
def test_a_mistaken_sweep_is_explained(text, words):
    with pytest.raises(InputError, match=words):
        Sweep.parse(text).plans(PLAN)


@pytest.mark.parametrize(("shift", "widening"), [(200, 3**0.5), (1e4, 1)])
def test_a_gain_on_one_of_several_streams_from_different_times_is_found(shift, widening):
    """Streams that overlap may be perfectly correlated, so their errors add up."""
    rng = np.random.default_rng(0)
    pairs = [scores(size * rng.exponential(size=400), rng.exponential(size=400), str(size)) for size in (0.3, 1, 1.01)]
    apart = [
        each._replace(made_at=each.made_at + shift * at, met_at=each.met_at + shift * at)
        for at, each in enumerate(pairs)
    ]
    assert compare(apart)["verdict"] == "better"
    errors = [compare(each)["crps"]["difference_error"] for each in (apart, pairs)]
    assert errors[0] == pytest.approx(widening * errors[1], rel=0.5)
