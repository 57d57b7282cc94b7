"""Times `crawler run` on Prometheus feeds of one series each, which are played as well as watched."""

import contextlib
import sqlite3
import time
from pathlib import Path

import click
import psutil

from benchmarks import watching
from benchmarks.watching import cpu, get, reached
from crawler.runtime.database import FILE_NAME


def usage(daemon: psutil.Process) -> tuple[float, float, int]:
    return time.monotonic(), cpu(daemon), daemon.io_counters().write_bytes


def measure(daemon: psutil.Process, url: str, state: Path, feeds: int, minutes: int) -> None:
    time.sleep(60)  # for the last of that to be saved
    before = usage(daemon)
    for _ in range(minutes):
        get(f"{url}/metrics")
        time.sleep(60)
    seconds, spent, written = (now - then for now, then in zip(usage(daemon), before, strict=True))
    memory = sum(each.memory_info().rss for each in (daemon, *daemon.children(recursive=True)))
    stored = sum(file.stat().st_size for file in state.iterdir())
    click.echo(
        f"{spent / seconds:.1%} of a core, {memory / 1e6:.0f} MB with its workers, "
        f"{stored / feeds / 1e3:.0f} kB stored for each feed, {3600 * written / seconds / 1e6:.0f} MB written an hour"
    )
    reached("Steady", daemon, url)


@click.command(help=__doc__)
@click.argument("feeds", type=int)
@click.option("--minutes", default=10, show_default=True, help="For how long steady running is measured.")
def main(feeds: int, minutes: int) -> None:
    watching.SHAPES = 1  # the mock makes every shape for each reply
    with watching.mock_prometheus(1) as (folder, address):
        entries = [{"name": f"load{each}", "prometheus": address, "query": "1"} for each in range(feeds)]
        with watching.running(folder, entries, feeds, pinned=False) as (daemon, url):
            measure(daemon, url, folder / "state", feeds, minutes)
        with contextlib.closing(sqlite3.connect(folder / "state" / FILE_NAME)) as connection:
            largest = connection.execute("SELECT name, sum(pgsize) FROM dbstat GROUP BY 1 ORDER BY 2 DESC LIMIT 5")
            click.echo(", ".join(f"{table} {size / feeds / 1e3:.0f} kB" for table, size in largest))


if __name__ == "__main__":
    main()
