"""CPU for one new point (update, four forecasts, placement) and for a backtest's row, beside peers in the same run."""

import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import click
from threadpoolctl import threadpool_limits

from benchmarks.peers import PEERS
from crawler.files import Recording, read_recordings
from crawler.forecasting.fits import own_fits
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.settings import assignment_for
from crawler.game.placement import place
from crawler.game.rules import DELAYS, Rules, Terms

FIRST, LAST = 500, 1000
PEER_ROWS = (600, 750, 900)
PEER_BATCH = 11


def ours(stream: Recording, rules: Rules) -> float:
    """Seconds a point, with the slow fits that fall due."""
    pipeline, terms = Pipeline(stream.name, assignment_for(stream.name, ()), DELAYS, 0, print), Terms(rules)
    pipeline.observe(stream.times[:FIRST], stream.values[:FIRST])
    started = time.process_time()
    for row in range(FIRST, LAST):
        pipeline.observe(stream.times[row : row + 1], stream.values[row : row + 1])
        for fit in own_fits(pipeline):
            fit.land(fit.call()())
        for forecast in pipeline.forecast():
            place(forecast, terms)
    return (time.process_time() - started) / (LAST - FIRST)


def theirs(stream: Recording, peer: str) -> float:
    """Seconds a point, on a sample of the same rows. Only for peers that keep no state."""
    started = time.process_time()
    for row in PEER_ROWS:
        list(PEERS[peer](stream.times[: row + PEER_BATCH], stream.values[: row + PEER_BATCH], row))
    return (time.process_time() - started) / (len(PEER_ROWS) * PEER_BATCH)


def backtest_row(paths: tuple[Path, ...], rows: int) -> float:
    """Seconds a row for the whole command, from its start to its tables."""
    before = sum(os.times()[2:4])
    command = [sys.executable, "-m", "crawler", "backtest", *paths, "--rivals", "none", "--jobs", "1"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return (sum(os.times()[2:4]) - before) / rows


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--chronos", is_flag=True, help="Time Chronos-2 as well.")
def main(paths: tuple[Path, ...], chronos: bool) -> None:
    recordings = read_recordings(paths)
    streams = [each for each in recordings if len(each.times) >= LAST]
    players = {"nearest": ours, "classic": ours, "official": theirs} | ({"chronos": theirs} if chronos else {})
    seconds: dict[str, float] = defaultdict(float)
    with threadpool_limits(1):
        for index, stream in enumerate([streams[0], *streams]):
            for name, timer in players.items():
                # The first pass only loads and compiles.
                seconds[name] += timer(stream, name) / len(streams) * (index > 0)
    rows = sum(len(each.times) for each in recordings)
    backtest_row(paths, rows)  # compiles
    seconds["backtest"] = backtest_row(paths, rows)
    peers = [name for name, timer in players.items() if timer is theirs]
    for name, spent in seconds.items():
        shares = [f"1/{seconds[peer] / spent:.1f} of {peer}" for peer in peers if name not in peers]
        print(f"{name:9} {1000 * spent:7.3f} ms", *shares, sep="  ")


if __name__ == "__main__":
    main()
