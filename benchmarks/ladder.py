"""Rank correlations of five strategies on a weekly panel, four weeks ahead: ladder.py [PANEL.csv]

Without a file it uses a synthetic panel with a reversal planted at lags 5 to 7.
"""

import sys
import time
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from crawler.analysis.backtest import backtest
from crawler.analysis.panel import PREDICTIONS
from crawler.exchange.settings import ExchangeSettings
from crawler.files import Recording, read_recordings
from crawler.forecasting.settings import Assignment
from crawler.play.context import Plan

WEEK = 604_800
RUNGS = {
    "lag reversal": {"strategy": "lag_reversal", "options": {"lags": 5}},
    "averaged lags": {"strategy": "lag_reversal", "options": {"lags": "5-7"}},
    "AR": {"strategy": "ar", "options": {"lags": "5-20"}},
    "boosted": {"strategy": "boosted", "options": {"lags": "5-20"}},
    "LSTM": {"strategy": "lstm", "options": {"lags": "5-20"}},
}


def planted(series: int = 60, weeks: int = 200, strength: float = 0.2) -> list[Recording]:
    """Each value undoes a share of lags 5, 6 and 7, and is then binned by rank like the real targets."""
    latent = np.random.default_rng(0).standard_normal((weeks, series))
    for week in range(7, weeks):
        latent[week] -= strength * latent[week - 7 : week - 4].sum(0)
    ranks = (latent.argsort(1).argsort(1) + 0.5) / series
    values = np.digitize(ranks, [0.05, 0.25, 0.75, 0.95]) / 4
    times = 1.4e9 + WEEK * np.arange(weeks)
    return [Recording(f"s{index}", times, column.copy(), "planted") for index, column in enumerate(values.T)]


def climb(recordings: list[Recording], member: dict) -> dict:
    plan = Plan(strategies=(Assignment.model_validate({"use": [member]}),))
    result = backtest(recordings, plan, ExchangeSettings(delays=(4 * WEEK,), rivals=()), jobs=1)
    assert not result["faults"], result["faults"]
    return result["panels"][0]["delays"][0]


def by_hand(recordings: list[Recording]) -> None:
    """Two point forecasts straight from the file, as a check on the backtest."""
    values = np.column_stack([each.values for each in recordings])
    means = values.cumsum(0) / np.arange(1, len(values) + 1)[:, None]
    for name, guesses in {"minus lag 5": -values, "the series' mean so far": means}.items():
        scores = [spearmanr(guess, truth).statistic for guess, truth in zip(guesses[:-5], values[5:], strict=True)]
        print(f"{name}, without the crawler: {np.mean(scores):+.3f}")


if __name__ == "__main__":
    panel = read_recordings([Path(sys.argv[1])]) if sys.argv[1:] else planted()
    by_hand(panel)
    for name, rung in RUNGS.items():
        started = time.process_time()
        scored = climb(panel, rung)
        means = scored["rank_correlation"]
        print(
            f"{name:14} newest lag {scored['newest_lag']}, {len(scored['eras'])} eras:",
            *(f"{key} {means[key]:+.3f} ± {means[f'{key}_error']:.3f}," for key in PREDICTIONS if key != "submitted"),
            f"later half {np.mean([era['raw'] for era in scored['eras'][len(scored['eras']) // 2 :]]):+.3f},",
            f"{time.process_time() - started:.0f} s",
            flush=True,
        )
