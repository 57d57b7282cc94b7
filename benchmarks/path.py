"""CPU to load a long history and to forecast a long path from it, beside one call of Chronos-2 in the same run."""

import time
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.long import DECILES
from benchmarks.peers import chronos_path
from crawler import Forecaster
from crawler.files import read_recordings

POINTS, STEPS = 60_000, 720


def seconds(call: Callable[[], object]) -> float:
    started = time.process_time()
    call()
    return time.process_time() - started


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
def main(paths: tuple[Path, ...]) -> None:
    streams = read_recordings(paths)
    rows = []
    with threadpool_limits(1):
        # The first pass only loads and compiles.
        for stream in [streams[0], *streams]:
            values, times, forecaster = stream.values[-POINTS:], stream.times[-POINTS:], Forecaster(steps=STEPS)
            load = seconds(lambda: forecaster.update(values, times))  # noqa: B023
            rows.append([load, seconds(forecaster.forecast), seconds(lambda: chronos_path(values, STEPS, DECILES))])  # noqa: B023
    for stream, (load, path, peer) in zip(streams, np.array(rows[1:]), strict=True):
        print(
            f"{stream.name}: {min(len(stream.values), POINTS):,} points {1e3 * load:.1f} ms (1/{peer / load:.0f}),"
            f" {STEPS} steps {1e3 * path:.1f} ms (1/{peer / path:.0f}), Chronos-2 {peer:.2f} s"
        )


if __name__ == "__main__":
    main()
