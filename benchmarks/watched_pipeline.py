"""CPU and memory of the pipeline that forecasts one watched series: one-minute points, five weeks, four horizons."""

import time
import tracemalloc

import click
import numpy as np
from threadpoolctl import threadpool_limits

from crawler.forecasting.anomalies import Criteria
from crawler.forecasting.fits import own_fits
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.settings import assignment_for
from crawler.forecasting.targets import Targets
from crawler.runtime.array_codec import encode
from strategies.calendars import Region
from strategies.compiled import Floats

TARGETS = Targets.parse(horizons=["10m", "1h", "1d", "1w"], steps=1)
HISTORY, START = 5 * 7 * 1440, 1_790_000_040.0
Stream = tuple[Pipeline, Floats, Floats]


def new_stream(seed: int, points: int, region: Region) -> Stream:
    """A pipeline that has had its history, and the points to come. One series in three holds whole numbers."""
    rng, rows = np.random.default_rng(seed), np.arange(HISTORY + seed % 97 + points)
    values = 50 + rng.uniform(0, 20) * np.sin(rows * 2 * np.pi / 1440) + rng.normal(0, rng.uniform(0.5, 4), len(rows))
    values += rng.normal(0, 0.03, len(rows)).cumsum()
    times, values = START + 60 * rows, values if seed % 3 else values.round()
    name = f"series_{seed}.json"
    pipeline = Pipeline(name, assignment_for(name, ()), TARGETS, 0, print, region, criteria=Criteria())
    pipeline.observe(times[:-points], values[:-points])
    for fit in own_fits(pipeline):
        fit.land(fit.call()())
    return pipeline, times[-points:].copy(), values[-points:].copy()


def seconds_a_point(streams: list[Stream], row: int) -> float:
    """The streams take turns, so each finds the processor's caches as cold as it would in the daemon."""
    started = time.process_time()
    for pipeline, times, values in streams:
        pipeline.observe(times[row : row + 1], values[row : row + 1])
        pipeline.forecast()
    return (time.process_time() - started) / len(streams)


def reference_seconds() -> float:
    """A fixed mix of Python and numpy, which shows how quick the machine is at the moment."""
    values, started = np.random.default_rng(0).normal(size=2048), time.process_time()
    for _ in range(50):
        sum(np.sort(values).cumsum().tolist())
    return (time.process_time() - started) / 50


@click.command(help=__doc__)
@click.option("--series", default=200, show_default=True)
@click.option("--points", default=48, show_default=True)
@click.option("--timezone", default="UTC", show_default=True)
@click.option("--holidays")
def main(series: int, points: int, timezone: str, holidays: str | None) -> None:
    region = Region(timezone, holidays)
    with threadpool_limits(1):
        streams = [new_stream(seed, points + 1, region) for seed in range(series)]
        seconds_a_point(streams, 0)
        spent, reference = np.mean(
            [(seconds_a_point(streams, row), reference_seconds()) for row in range(1, points + 1)], axis=0
        )
        print(f"{1000 * spent:.3f} ms a point, beside {1000 * reference:.4f} ms for the reference")
        tracemalloc.start()
        streams = [new_stream(seed, points, region) for seed in range(6)]
        for row in range(points):
            seconds_a_point(streams, row)
        state = np.mean([len(encode(pipeline.model_state())[1]) for pipeline, _, _ in streams])
        whole, histories = tracemalloc.get_traced_memory()[0], [pipeline.history for pipeline, _, _ in streams]
        streams.clear()
        models = (whole - tracemalloc.get_traced_memory()[0]) / len(histories)
        print(f"{whole / len(histories) / 1000:.1f} kB a series; models {models / 1000:.1f}, {state / 1000:.1f} saved")


if __name__ == "__main__":
    main()
