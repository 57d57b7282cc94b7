"""Times `crawler run` on Prometheus feeds of one series each, which are played as well as watched."""

import contextlib
import json
import multiprocessing
import re
import socket
import sqlite3
import sys
import tempfile
import time
from pathlib import Path

import click
import psutil

from benchmarks import watching
from benchmarks.watching import cpu, gauge, get, reached
from crawler.runtime.database import FILE_NAME


def usage(daemon: psutil.Process) -> tuple[float, float, int]:
    return time.monotonic(), cpu(daemon), daemon.io_counters().write_bytes


def measure(daemon: psutil.Process, url: str, state: Path, feeds: int, minutes: int) -> None:
    while gauge(url, "crawler_turns_total") < feeds:
        time.sleep(1)
    reached(f"{feeds:,} feeds forecast", daemon, url)
    while gauge(url, "crawler_streams_awaiting_history") or gauge(url, "crawler_backlog"):
        time.sleep(2)
    reached("History learned", daemon, url)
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
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as name:
        folder, address = Path(name), f"http://127.0.0.1:{listener.getsockname()[1]}"
        multiprocessing.get_context("fork").Process(target=watching.serve, args=(listener, 1), daemon=True).start()
        entries = [{"name": f"load{each}", "prometheus": address, "query": "1"} for each in range(feeds)]
        config, log = folder / "c.yaml", folder / "log"
        config.write_text(json.dumps({"feeds": entries, "monitoring": {"port": 0}, "state_dir": "state"}))
        with log.open("w") as output:
            daemon = psutil.Popen([sys.executable, "-m", "crawler", "run", "--config", config], stderr=output)
        try:
            while not (found := re.search(r'"monitoring", "url": "(.*?)"', log.read_text())):
                if daemon.poll() is not None:
                    raise click.ClickException(log.read_text())
                time.sleep(0.1)
            measure(daemon, found[1], folder / "state", feeds, minutes)
        finally:
            daemon.terminate()
            daemon.wait()
        with contextlib.closing(sqlite3.connect(folder / "state" / FILE_NAME)) as connection:
            largest = connection.execute("SELECT name, sum(pgsize) FROM dbstat GROUP BY 1 ORDER BY 2 DESC LIMIT 5")
            click.echo(", ".join(f"{table} {size / feeds / 1e3:.0f} kB" for table, size in largest))
        lines = [json.loads(line) for line in log.read_text().splitlines() if line.startswith("{")]
        click.echo(f"Warnings: {sorted({each['event'] for each in lines if each['level'] != 'info'})}")


if __name__ == "__main__":
    main()
