"""False alerts for a stream in a week on well-behaved synthetic series, and the detector's CPU and size."""

import time

import click
import numpy as np

from crawler.forecasting.anomalies import Criteria, Detector
from crawler.runtime.array_codec import encode
from tests.forecasting.well_behaved import DAY, KINDS, incidents, well_behaved

GAPS = (60, 300, 3600)


@click.command(help=__doc__)
@click.option("--seeds", default=4, help="Series of each kind and pace.")
@click.option("--days", default=35)
def main(seeds: int, days: int) -> None:
    counts = np.zeros((len(KINDS), len(GAPS), 2))
    for row, kind in enumerate(KINDS):
        for column, gap in enumerate(GAPS):
            for seed in range(seeds):
                times, values = well_behaved(kind, np.random.default_rng([1000, row, gap, seed]), gap, days)
                for first, _, _ in incidents(times, values, batch=8):
                    counts[row, column, int(first * gap >= 7 * DAY)] += 1
        print(f"{kind:20}", *(f"{each:6.3f}" for each in counts[row, :, 1] / (seeds * (days / 7 - 1))))
    streams = len(KINDS) * len(GAPS) * seeds
    weeks = streams * (days / 7 - 1)
    print(f"after the first week: {counts[..., 1].sum():.0f} in {weeks:.0f} weeks, {counts[..., 1].sum() / weeks:.3f}")
    print(f"in the first week: {counts[..., 0].sum() / streams:.3f}")
    times, values = well_behaved("daily", np.random.default_rng(0), 60, days)
    detector, began = Detector(Criteria()), time.process_time()
    detector.observe(times, times, values)
    microseconds = 1e6 * (time.process_time() - began) / len(times)
    print(f"{microseconds:.2f} µs a point of history; {len(encode(detector.state())[1]):,} bytes")


if __name__ == "__main__":
    main()
