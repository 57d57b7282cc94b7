"""Simulated days under faults. With one seed, it tells the story of that day."""

import time
from collections import Counter

import click
from threadpoolctl import threadpool_limits

from tests.faults.simulation.day import Day
from tests.support import START


@click.command(help=__doc__)
@click.option("--first", default=0, help="The first seed.")
@click.option("--seeds", default=1000)
@click.option("--pace", default=10, help="1 is the daemon's own pace, with quicker streams, for 2.4 hours.")
def main(first: int, seeds: int, pace: int) -> None:
    totals: Counter[str] = Counter()
    with threadpool_limits(1):
        for seed in range(first, first + seeds):
            day = Day(seed, pace).run()
            totals.update(seeds=1, failed=bool(day.broken), faults=len(day.story), recoveries=day.recoveries)
            totals.update(submissions=day.network.submissions, hours=round((day.market.now() - START) / 3600))
            for line in day.broken:
                print(f"seed {seed}: {line}", flush=True)
            if totals["seeds"] % 100 == 0:
                print(dict(totals), flush=True)
            if seeds == 1:
                print(*(f"{at:7} s  {fault} ({seconds} s)" for at, fault, seconds in day.story), sep="\n")
                print("fingerprint", day.fingerprint)
    print(dict(totals), f"{time.process_time():.0f} s of CPU")
    raise SystemExit(bool(totals["failed"]))


if __name__ == "__main__":
    main()
