"""What each strategy adds to the default ensemble, and for how much CPU: members.py STREAMS [NAME...]

It plays the first 600 rows of every tenth file, and scores the last 300 at each of the four delays.
An added strategy starts with as much weight as the default's members have together.
"""

import os
import sys
from pathlib import Path

import numpy as np

from crawler.analysis.backtest_run import BacktestRun
from crawler.exchange.feeds.replay import with_stream_names
from crawler.exchange.settings import ExchangeSettings
from crawler.files import Recording, read_recordings
from crawler.forecasting.settings import Assignment, assignment_for
from crawler.play.context import Plan

ROWS, SCORED, EVERY = 600, 300, 10
GUESTS = {
    **{name: {"strategy": name} for name in ("arima", "holt_winters", "neighbours", "forest", "boosted", "lstm")},
    "chronos-bolt-tiny": {"strategy": "chronos", "options": {"model": "amazon/chronos-bolt-tiny"}},
    "chronos-2": {"strategy": "chronos", "options": {"precision": "bfloat16"}},
}


def play(recordings: list[Recording], members: list) -> tuple[np.ndarray, float]:
    """The CRPS for each stream and delay, and the milliseconds of CPU a row, workers and fits included."""
    started, scores = sum(os.times()[:4]), []
    plan = Plan(strategies=(Assignment.model_validate({"use": members}),))
    for recording in recordings:
        run = BacktestRun([recording], plan, ExchangeSettings(rivals=()))
        faults = run.play().faults
        assert not faults, faults
        scores.append([np.mean(each.crps[-SCORED:]) for each in run.scorer.scores_by_horizon.values()])
    rows = sum(len(each.times) for each in recordings)
    return np.array(scores), 1e3 * (sum(os.times()[:4]) - started) / rows


if __name__ == "__main__":
    files = sorted(Path(sys.argv[1]).glob("*.csv"))[::EVERY]
    streams = [
        Recording(each.name, each.times[:ROWS], each.values[:ROWS])
        for each in with_stream_names(read_recordings(files))
    ]
    default = list(assignment_for("", ()).use)
    play(streams[:1], default)  # loads the kernels
    alone, cost = play(streams, default)
    print(*(file.stem for file in files), f"\n{'default':18} {cost:.2f} ms a row")
    for name in sys.argv[2:] or GUESTS:
        scores, cost = play(streams, [*default, GUESTS[name] | {"weight": sum(each.weight for each in default)}])
        ratios = np.exp(np.log(scores / alone).mean(1))
        by_stream = " ".join(f"{each:.3f}" for each in ratios)
        print(f"+ {name:18} CRPS x {np.exp(np.log(ratios).mean()):.3f} ({by_stream}), {cost:.2f} ms a row", flush=True)
