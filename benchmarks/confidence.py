"""Error against coverage for each uncertainty score, on each series' last month: confidence.py PANEL.csv...

The `forest` strategy forecasts from twelve lags, in a backtest over each series' last 25 months.
"""

import sys
from pathlib import Path

import numpy as np

from crawler.analysis.backtest_run import play_group
from crawler.analysis.coverage import COVERAGES, error_by_coverage
from crawler.exchange.feeds.replay import with_stream_names
from crawler.exchange.settings import ExchangeSettings
from crawler.files import Recording, read_recordings
from crawler.forecasting.settings import Assignment
from crawler.play.context import Plan
from strategies.confidence import SCORES, relative_error

MONTHS = 25
DENSE = np.linspace(0.1, 1, 19)


def main(path: Path) -> None:
    recordings = [
        Recording(t.name, t.times[-MONTHS:], t.values[-MONTHS:]) for t in with_stream_names(read_recordings([path]))
    ]
    entry = Assignment.model_validate({"use": ["forest"], "confidence": {"compare": list(SCORES)}})
    result = play_group(recordings, Plan(strategies=(entry,)), ExchangeSettings(delays=(86_400,), rivals=()), {})
    truths = np.array([each.truths[-1] for each in result.predictions])
    last = {key: np.array([each.columns[key][-1] for each in result.predictions]) for key in ("median", *SCORES)}
    errors = relative_error(last.pop("median"), truths)
    last["size, reversed"] = -last["size"]
    print(f"{path.name}: {len(errors)} series, {np.mean(truths == 0):.0%} of targets zero", *result.faults)
    print(f"{'':16}" + "".join(f"{share:7.0%}" for share in COVERAGES), "  mean   over the best baseline's (95%)")

    def area(name: str, rows: np.ndarray) -> float:
        """The mean of the curve from 10% to 100%. The random score is held to its expectation."""
        scores = np.zeros(len(rows)) if name == "chance" else last[name][rows]
        return float(np.mean(error_by_coverage(errors[rows], scores, DENSE)))

    everyone = np.arange(len(errors))
    draws = np.random.default_rng(0).choice(everyone, (500, len(everyone)))
    baseline = min(("size", "size, reversed", "chance"), key=lambda name: area(name, everyone))
    for name, scores in last.items():
        low, high = np.quantile([area(name, rows) / area(baseline, rows) for rows in draws], [0.025, 0.975])
        curve = "".join(f"{each:7.3f}" for each in error_by_coverage(errors, scores))
        own = area(name, everyone)
        print(f"{name:16}{curve}{own:7.3f}   {own / area(baseline, everyone):.2f} ({low:.2f} to {high:.2f})")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        main(Path(argument))
