"""Predicts each series' last month from the twelve before it: thirteenth_month.py PANEL.csv...

Each learner reads twelve lags, and is fitted on all the panel's points up to the month before the target.
Where the series are long enough, the six months before are scored too, since one month is a small sample.
"""

import dataclasses
import sys
from pathlib import Path

import numpy as np

from crawler.files import Recording, read_recordings
from crawler.forecasting.once import forecast_once
from crawler.forecasting.settings import Assignment
from crawler.runtime.log_aggregator import LogAggregator

LEARNERS = ["neighbours", "forest", "boosted", "lstm"]
ENTRIES = {name: {"use": [name]} for name in LEARNERS} | {"mean of the four": {"use": LEARNERS, "ensemble": "mean"}}
NAIVE = {"last": lambda year: year[-1], "mean of 12": np.mean, "median of 12": np.median, "zero": lambda year: 0.0}
EARLIER = 6
DAY = 86_400


def errors_of(whole: list[Recording], back: int) -> dict[str, np.ndarray]:
    """Each forecaster's absolute errors on the point that is `back` from each series' end."""
    known = [dataclasses.replace(each, times=each.times[:-back], values=each.values[:-back]) for each in whole]
    guesses = {name: np.array([rule(each.values[-12:]) for each in known]) for name, rule in NAIVE.items()}
    for name, entry in ENTRIES.items():
        events = LogAggregator()
        results = forecast_once(known, [Assignment.model_validate(entry)], [DAY], 0, events)
        assert not events.faults, events.unreported_faults()
        guesses[name] = np.array([each[0].forecast.median for each in results])
    truths = np.array([each.values[-back] for each in whole])
    return {name: np.abs(own - truths) for name, own in guesses.items()}


def show(title: str, errors: dict[str, np.ndarray]) -> None:
    best = min((errors[name] for name in NAIVE), key=np.mean)
    print(f"{title}\n{'':18}{'MAE':>10}   against the best naive (± one standard error over series)")
    for name, own in errors.items():
        gain = (own - best) / best.mean()
        print(f"{name:18}{own.mean():10.5g}   {gain.mean():+.1%} ± {gain.std() / len(gain) ** 0.5:.1%}", flush=True)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        panel = [each for each in read_recordings([path]) if len(each.values) >= 13]
        show(f"{path.name}: the last month of {len(panel)} series", errors_of(panel, 1))
        if min(len(each.values) for each in panel) >= 13 + EARLIER:
            months = [errors_of(panel, back) for back in range(2, 2 + EARLIER)]
            show(
                f"The {EARLIER} months before",
                {name: np.mean([each[name] for each in months], 0) for name in months[0]},
            )
