"""How often `crawler backtest --against` calls two forecasters different: verdict.py [TRIALS] [BACKTESTS]

The first table simulates their scores. Each forecasts a normal distribution whose centre is off by a persistent error
of its own, so the two are equally good unless one's error is smaller. The second plays whole backtests.
"""

import sys
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr

from crawler.analysis import comparison
from crawler.analysis.backtest import NamedPlan, backtest
from crawler.analysis.leads import Lead
from crawler.config import Config
from crawler.files import Recording
from strategies import PointStrategy, StrategyOptions


class Case(NamedTuple):
    """A kind of data. `memory` is the autocorrelation of the forecasters' errors, and `tails` is Student's number."""

    points: int = 1000
    streams: int = 1
    lags: tuple[int, ...] = (1,)
    memory: float = 0.0
    tails: float = 100.0
    volatility: float = 0.0
    shared: float = 0.0
    """The share of each stream's variance that all have in common."""
    error_tails: float = 100.0
    stagger: float = 0.0
    """How much later each stream starts than the one before, as a share of its length."""


CASES = {
    "One stream, independent errors": Case(),
    "60 points": Case(points=60),
    "Errors with autocorrelation 0.95": Case(memory=0.95),
    "Overlapping horizons of 2, 6, 16 and 60 points": Case(lags=(2, 6, 16, 60), memory=0.9),
    "144 points, 12 steps": Case(points=144, lags=tuple(range(1, 13)), memory=0.7),
    "Student's tails with 1.5 degrees, and volatile spells": Case(tails=1.5, volatility=1.0),
    "Forecasters that blow up, with Cauchy errors": Case(error_tails=1),
    "Three streams that move together": Case(streams=3, shared=0.9, memory=0.8),
    "Three streams from different years, of 200 points": Case(200, 3, (2, 16), 0.8, stagger=1.5),
    "Ten series that move together, and come and go": Case(100, 10, memory=0.5, shared=0.8, stagger=0.2),
    "50 series that move together, 48 points": Case(points=48, streams=50, shared=0.5, memory=0.5),
    "Two streams, with most of these troubles at once": Case(1000, 2, (2, 6, 16, 60), 0.95, 1.5, 1.0, 0.9),
}


def normal_crps(errors):
    return errors * (2 * ndtr(errors) - 1) + np.sqrt(2 / np.pi) * np.exp(-(errors**2) / 2) - 1 / np.sqrt(np.pi)


def simulated(case: Case, rng: np.random.Generator, our_error: float = 1.0) -> list[comparison.PairedScores]:
    """The paired scores of one backtest. The other forecaster's error has a size of 1."""

    length = case.points + int((case.streams - 1) * case.stagger * case.points)

    def noise(memory=0.0, tails=100.0):
        draws = rng.standard_t(tails, (case.streams + 1, length + 200))
        mixed = np.sqrt(1 - case.shared) * draws[1:] + np.sqrt(case.shared) * draws[0]
        return lfilter([np.sqrt(1 - memory**2)], [1, -memory], mixed)

    sizes = np.exp(case.volatility * noise(0.98)) * 10.0 ** np.arange(case.streams)[:, None]
    shocks, offsets = (
        noise(tails=case.tails),
        (our_error * noise(case.memory, case.error_tails), noise(case.memory, case.error_tails)),
    )
    pairs = []
    for lag in case.lags:
        surprises = lfilter(np.ones(lag) / np.sqrt(lag), 1, shocks)
        ours, others = ((sizes * normal_crps(surprises - each))[:, -length:] for each in offsets)
        pay = np.tanh((others - ours) / sizes[:, -length:]) + 0.3 * rng.standard_normal(ours.shape)
        for stream, scores in enumerate(zip(ours, others, pay, strict=True)):
            start = int(stream * case.stagger * case.points)
            times, own = np.arange(start, start + case.points), (each[start : start + case.points] for each in scores)
            pairs.append(comparison.PairedScores(str(stream), Lead("delay", lag), lag, times - lag, times, *own))
    return pairs


def rates(case: Case, trials: int, our_error: float = 1.0) -> tuple[Counter[str], float]:
    """How many trials had each verdict, and the median change in CRPS."""
    rng = np.random.default_rng(0)
    return tally([comparison.compare(simulated(case, rng, our_error)) for _ in range(trials)])


def tally(found: list[dict]) -> tuple[Counter[str], float]:
    return Counter(each["verdict"] for each in found), float(np.median([each["crps"]["difference"] for each in found]))


def called_different(verdicts: Counter[str]) -> float:
    return sum(verdicts[each] for each in (comparison.BETTER, comparison.WORSE, comparison.MIXED)) / verdicts.total()


class Swaying(PointStrategy):
    """The last value, off by a slow wave. On a symmetric random walk, opposite sizes are equally good."""

    class Options(StrategyOptions):
        size: float = 1.0

    def predict(self, series, step):
        return series.values[-1] + self.options.size * np.sin(series.count / 7)


def played(seed: int, size: float) -> dict:
    """The comparison from a whole backtest, on a random walk with heavy tails."""

    def config(size):
        member = {"strategy": __file__, "options": {"size": size}, "isolate": False}
        exchange = {"delays": [70, 310], "rivals": ["baseline"]}
        return Config.model_validate({"strategies": [{"use": [member]}], "exchange": exchange})

    walk = Recording("walk", 1.7e9 + 60.0 * np.arange(300), np.random.default_rng(seed).standard_t(3, 300).cumsum())
    ours, other = config(size), NamedPlan("other", config(-3.0).plan())
    return backtest([walk], ours.plan(), ours.exchange, against=other, jobs=1)["comparison"]


if __name__ == "__main__":
    trials, backtests = (*map(int, sys.argv[1:]), *(1000, 200)[len(sys.argv) - 1 :])
    print("| Data | Equals called different | A better one found | Its CRPS |\n|---|---|---|---|")

    def show(name, equal, better):
        found = better[0]["better"] / better[0].total()
        print(f"| {name} | {called_different(equal[0]):.1%} | {found:.0%} | {better[1]:+.0%} |")

    for name, case in CASES.items():
        show(name, rates(case, trials), rates(case, trials // 4, 0.5))
    if backtests:
        equal = tally([played(seed, 3.0) for seed in range(backtests)])
        show("Whole backtests of 300 points", equal, tally([played(seed, 0.0) for seed in range(backtests // 4)]))
