"""Simulated runs of a daemon with feeds. With one seed, it tells the story of that run."""

import time
from collections import Counter

import click
from threadpoolctl import threadpool_limits

from tests.faults.simulation.feed_day import FeedDay


@click.command(help=__doc__)
@click.option("--first", default=0, help="The first seed.")
@click.option("--seeds", default=500)
def main(first: int, seeds: int) -> None:
    totals: Counter[str] = Counter()
    with threadpool_limits(1):
        for seed in range(first, first + seeds):
            day = FeedDay(seed).run()
            totals.update(seeds=1, failed=bool(day.broken), faults=len(day.story), recoveries=day.recoveries)
            for line in day.broken:
                print(f"seed {seed}: {line}", flush=True)
            if seeds == 1:
                print(*(f"{at:7} s  {fault} ({seconds} s)" for at, fault, seconds in day.story), sep="\n")
    print(dict(totals), f"{time.process_time():.0f} s of CPU")
    raise SystemExit(bool(totals["failed"]))


if __name__ == "__main__":
    main()
