"""The Synth tracker beside the contest's example and GARCH, by the contest's own evaluator: synth.py PRICES.csv...

Each file is scaled to start at one level and played as BTC, since the evaluator's bounds are fixed. Steps shorter than
a file's cadence are left out. It needs the `synth` extra and `arch`.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from arch.univariate import ARX, GARCH, StudentsT
from crunch_synth import FORECAST_PROFILES, TrackerBase, TrackerEvaluator
from crunch_synth.examples.exampletracker import GaussianStepTracker
from scipy.signal import lfilter
from scipy.special import stdtrit

from crawler.contests.synth import Tracker, narrowest_deviation
from crawler.files import read_recordings

ASSET, LEVEL, HOUR, DAY = "BTC", 1e5, 3600, 86400
ROUNDS = {"1h": 120, "24h": 60}
"""The most for a file. They are spread evenly, at least the contest's interval apart."""
BLOCKS = {"1h": 6 * HOUR, "24h": 2 * DAY}
"""Rounds in different blocks of this length are taken as independent."""
PATHS, FITTED_RETURNS = 2000, 5000
FREEDOMS = np.geomspace(1.2, 60, 80)


class Garch(TrackerBase):
    """GARCH(1,1) with Student's t on log returns at the round's finest step, fitted by `arch`.

    Returns across a closure are left out. It is fitted again when its data has grown by a tenth, or after a day.
    Each interval gets the t that matches simulated paths, which scores better than summing the variances.
    """

    lags = 0

    def __init__(self) -> None:
        super().__init__()
        self.rng, self.next_fit = np.random.default_rng(0), 0.0

    def predict_all(self, asset: str, horizon: int, steps: list[int]) -> dict:
        times, prices = np.transpose(self.prices.get_prices(asset))
        grid = np.arange(times[-1], times[0], -steps[0])
        rows = np.unique(np.searchsorted((times[1:] + times[:-1]) / 2, grid))
        returns = np.diff(np.log(prices[rows]))[np.diff(times[rows]) <= 2 * HOUR][-FITTED_RETURNS:]
        if times[-1] >= self.next_fit:
            self.unit, self.next_fit = returns.std(), times[-1] + min(len(returns) * steps[0] / 10, DAY)
            model = ARX(returns / self.unit, lags=self.lags, constant=False, rescale=False)
            model.volatility, model.distribution = GARCH(), StudentsT()
            with warnings.catch_warnings(action="ignore"):
                self.parameters = model.fit(disp="off", show_warning=False).params.tolist()
        slope, omega, alpha, beta, freedom = [0.0, *self.parameters][-5:]
        errors = lfilter([1, -slope], [1], returns / self.unit)
        variance = lfilter([1], [1, -beta], omega + alpha * errors**2, zi=[beta])[0][-1]
        paths = self.rng.standard_t(freedom, (horizon // steps[0], PATHS)) * np.sqrt(1 - 2 / freedom)
        for row in paths:
            row *= np.sqrt(variance)
            variance = omega + alpha * row**2 + beta * variance
        self.paths = lfilter([1], [1, -slope], paths, axis=0) * self.unit * prices[-1]
        self.means = returns[-1] * prices[-1] * slope ** np.arange(1, len(paths) + 1)
        return super().predict_all(asset, horizon, steps)

    def predict(self, asset: str, horizon: int, step: int) -> list[dict]:
        sizes = np.abs(self.paths.reshape(horizon // step, -1, PATHS).sum(1))
        median, high = np.quantile(sizes, [0.5, 0.9], axis=1)
        ratios = stdtrit(FREEDOMS, 0.95) / stdtrit(FREEDOMS, 0.75)
        freedoms = np.interp(high / median, ratios[::-1], FREEDOMS[::-1])
        scales = np.maximum(median / stdtrit(freedoms, 0.75), narrowest_deviation(asset, step, LEVEL))
        rows = np.column_stack([freedoms, self.means.reshape(len(sizes), -1).sum(1), scales]).tolist()
        return [{"type": "builtin", "name": "t", "params": {"df": a, "loc": b, "scale": c}} for a, b, c in rows]


class AutoregressiveGarch(Garch):
    """The same with an AR(1) mean, which knows that a traded price bounces between bid and ask."""

    lags = 1


RIVALS = {"example": GaussianStepTracker, "GARCH-t": Garch, "AR-GARCH-t": AutoregressiveGarch}


def round_rows(times: np.ndarray, name: str) -> np.ndarray:
    """The rows at which rounds start: after a third of the file, or three days."""
    profile = FORECAST_PROFILES[name]
    first, last = times[0] + min((times[-1] - times[0]) / 3, 3 * DAY), times[-1] - profile["horizon"]
    starts = np.linspace(first, last, min(ROUNDS[name], int((last - first) // profile["interval"]) + 1))
    rows = times.searchsorted(starts, "right") - 1
    return rows[starts - times[rows] < profile["interval"]]


def scores(tracker: TrackerBase, times: np.ndarray, prices: np.ndarray, name: str) -> np.ndarray:
    """The evaluator's score of each round, with its term for volatility."""
    evaluator, horizon, rows = TrackerEvaluator(tracker), FORECAST_PROFILES[name]["horizon"], round_rows(times, name)
    steps = [step for step in FORECAST_PROFILES[name]["steps"] if step >= np.median(np.diff(times))]
    ticks = list(zip(times.astype(int).tolist(), prices.tolist(), strict=True))
    for seen, row in zip([-1, *rows], rows, strict=False):
        evaluator.tick({ASSET: ticks[seen + 1 : row + 1]})
        evaluator.enqueue_predictions(ASSET, horizon, steps)
    evaluator.tick({ASSET: ticks[rows[-1] + 1 :]})
    for row in rows:
        evaluator.evaluate_quarantine(ASSET, ticks[row][0] + horizon)
    return np.array([score for _, score in evaluator.scores[ASSET]])


def gain(ours: np.ndarray, theirs: np.ndarray, blocks: np.ndarray) -> tuple[float, float]:
    """The percentage by which our total is lower, and its standard error over blocks, if there are three."""
    ratio, count = ours.sum() / theirs.sum(), len(set(blocks))
    misses = np.bincount(blocks, ours - ratio * theirs)
    return 100 * (1 - ratio), 100 * np.sqrt(
        misses @ misses * count / (count - 1)
    ) / theirs.sum() if count > 2 else np.nan


def cell(figure: tuple[float, float]) -> str:
    return f"{figure[0]:11.2f} ± {figure[1]:4.2f}".replace("±  nan", " " * 6)


def report_speed() -> None:
    """The CPU for the contest's first tick of one asset, and for a round after it."""
    prices = LEVEL * np.exp(np.random.default_rng(0).normal(0, 5e-4, 30 * 1440).cumsum())
    tracker, started = Tracker(), time.process_time()
    for label, rows in {"first tick and round": range(len(prices) - 1), "next round": [len(prices) - 1]}.items():
        tracker.tick({ASSET: [(1_800_000_000 + 60 * row, prices[row]) for row in rows]})
        tracker.predict_all(ASSET, DAY, FORECAST_PROFILES["24h"]["steps"])
        print(f"{label}: {time.process_time() - started:.2f} s")
        started = time.process_time()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--level", type=float, default=LEVEL, help="each file's first price")
    arguments = parser.parse_args()
    files = arguments.files
    report_speed()
    for name in ROUNDS if files else ():
        print(f"\n{name:24} rounds", *(f"{'% below ' + rival:>18}" for rival in RIVALS))
        gains = []
        for file in files:
            (recording,) = read_recordings([file])
            times, prices = recording.times, recording.values * arguments.level / recording.values[0]
            ours = scores(Tracker(), times, prices, name)
            blocks = ((times[round_rows(times, name)] - times[0]) // BLOCKS[name]).astype(int)
            gains.append([gain(ours, scores(rival(), times, prices, name), blocks) for rival in RIVALS.values()])
            print(f"{file.stem:24} {len(ours):6}", *map(cell, gains[-1]), flush=True)
        if len(files) > 1:
            by_file = np.array(gains)[:, :, 0]
            summary = zip(by_file.mean(0), by_file.std(0, ddof=1) / np.sqrt(len(files)), strict=True)
            print(f"{'mean, ± over files':31}", *map(cell, summary))
