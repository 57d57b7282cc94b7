"""Times `crawler run` on the series of one query to a mock Prometheus, from its first start to steady watching."""

import asyncio
import contextlib
import json
import multiprocessing
import re
import socket
import sqlite3
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.request import urlopen

import click
import numpy as np
import psutil
from aiohttp import web
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from crawler.exchange.embedded.engine import DISCOVERED_POINTS
from crawler.exchange.feeds.series_names import series_name
from crawler.runtime.array_codec import decode
from crawler.runtime.database import FILE_NAME

SHAPES = 16
"""The series share so many shapes, which keeps the mock cheap."""


def labels_of(series: int) -> dict[str, str]:
    return {"instance": f"host-{series // 50}:9100", "job": "api", "route": f"r{series % 50}"}


def serve(listener: socket.socket, count: int) -> None:
    """The query is the number of series that it gives."""
    all_labels = [json.dumps(labels_of(each)) for each in range(count)]

    async def answer(request: web.BaseRequest) -> web.Response:
        query, is_range = request.query, request.path.endswith("range")
        times, labels = np.array([time.time()]), all_labels[: int(query["query"])]
        if is_range:
            times = np.arange(float(query["start"]), float(query["end"]) + 0.01, float(query["step"]))
        rng, texts = np.random.default_rng(int(times[0])), []
        for shape in range(SHAPES):
            values = 100 + 30 * np.sin(2 * np.pi * times / 86400 + shape) + rng.normal(0, 3, len(times))
            points = ",".join(f'[{at:.3f},"{value!r}"]' for at, value in zip(times, values.tolist(), strict=True))
            texts.append(f'"values":[{points}]' if is_range else f'"value":{points}')
        result = ",".join(f'{{"metric":{each},{texts[row % SHAPES]}}}' for row, each in enumerate(labels))
        kind = "matrix" if is_range else "vector"
        return web.Response(text=f'{{"status":"success","data":{{"resultType":"{kind}","result":[{result}]}}}}')

    async def run() -> None:
        await (await asyncio.get_running_loop().create_server(web.Server(answer), sock=listener)).serve_forever()

    asyncio.run(run())


def get(url: str) -> bytes:
    with urlopen(url, timeout=600) as reply:
        return reply.read()


def gauge(url: str, name: str) -> float:
    """One of the daemon's own series, which come first in the reply."""
    with urlopen(f"{url}/metrics", timeout=600) as reply:
        return next(float(line.split()[1]) for line in reply if re.match(rf"{name} ".encode(), line))


def cpu(daemon: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in (daemon, *daemon.children(recursive=True)))


def time_route(daemon: psutil.Process, url: str, route: str) -> bytes:
    """Print the least CPU of three requests, and the longest that the health check waited meanwhile."""
    costs, waits, body = [], [0.0], b""
    for _ in range(3):
        done = threading.Event()

        def ask_for_health(done: threading.Event = done) -> None:
            while not done.wait(0.05):
                began = time.perf_counter()
                get(f"{url}/health")
                waits.append(time.perf_counter() - began)

        (prober := threading.Thread(target=ask_for_health)).start()
        before, body = cpu(daemon), get(url + route)
        costs.append(cpu(daemon) - before)
        done.set()
        prober.join()
    click.echo(
        f"{route}: {len(body) / 1e6:.1f} MB in {min(costs):.2f} CPU s; /health waited {max(waits):.2f} s at most"
    )
    return body


def time_prometheus_client(text: str) -> None:
    families = list(text_string_to_metric_families(text))
    registry = CollectorRegistry()
    registry.register(type("Parsed", (), {"collect": lambda _: families})())
    before = time.process_time()
    generate_latest(registry)
    click.echo(f"prometheus_client writes the same lines in {time.process_time() - before:.2f} CPU s")


@click.command(help=__doc__)
@click.argument("series", type=int)
@click.option("--copied", is_flag=True, help=f"Learn the past of {SHAPES} series, and restart with copies of those.")
@click.option("--every", default=60.0, show_default=True, help="Seconds between points. Figures are for 60 points.")
@click.option("--points", default=5, show_default=True, help="For how many points steady watching is measured.")
def main(series: int, copied: bool, every: float, points: int) -> None:
    with mock_prometheus(series) as (folder, address):
        feed = {"name": "load", "prometheus": address, "every": every, "discover": True}

        def discovering(count: int) -> list[dict]:
            return [feed | {"query": str(count), "max_series": count}]

        if copied:
            with running(folder, discovering(SHAPES), SHAPES):
                pass
            copy_series(folder / "state", series)
        with running(folder, discovering(series), series) as (daemon, url):
            measure(daemon, url, folder / "state", series, every, points)


@contextlib.contextmanager
def mock_prometheus(series: int) -> Iterator[tuple[Path, str]]:
    """An empty folder, and the address of a mock that has so many series."""
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as name:
        multiprocessing.get_context("fork").Process(target=serve, args=(listener, series), daemon=True).start()
        yield Path(name), f"http://127.0.0.1:{listener.getsockname()[1]}"


@contextlib.contextmanager
def running(folder: Path, feeds: list[dict], series: int, pinned: bool = True) -> Iterator[tuple[psutil.Process, str]]:
    """A daemon, on one core if `pinned`, that has learned its series' past, and the address of its metrics."""
    config, log = folder / "c.yaml", folder / "log"
    config.write_text(json.dumps({"feeds": feeds, "monitoring": {"port": 0}, "state_dir": "state"}))
    with log.open("w") as output:
        daemon = psutil.Popen([sys.executable, "-m", "crawler", "run", "--config", config], stderr=output)
    try:
        if pinned:
            daemon.cpu_affinity(daemon.cpu_affinity()[-1:])
        while not (found := re.search(r'"monitoring", "url": "(.*?)"', log.read_text())):
            if daemon.poll() is not None:
                raise click.ClickException(log.read_text())
            time.sleep(0.1)
        url = found[1]
        while gauge(url, "crawler_turns_total") < series:
            time.sleep(1)
        reached(f"{series:,} series forecast", daemon, url)
        while gauge(url, "crawler_streams_awaiting_history") or gauge(url, "crawler_backlog"):
            time.sleep(2)
        reached("History learned", daemon, url)
        yield daemon, url
    finally:
        began = time.monotonic()
        daemon.terminate()
        daemon.wait()
    entries = [json.loads(line) for line in log.read_text().splitlines() if line.startswith("{")]
    warnings = sorted({each["event"] for each in entries if each["level"] != "info"})
    click.echo(f"Stopped in {time.monotonic() - began:.1f} s. Warnings: {warnings}")


def copy_series(state: Path, series: int) -> None:
    """Store further series as copies of the first, each with as many points on the exchange as that keeps."""
    names = [series_name("load", tuple(labels_of(each).items()), lambda name: False) for each in range(series)]
    with contextlib.closing(sqlite3.connect(state / FILE_NAME)) as connection, connection:
        connection.execute("DELETE FROM exchange_log")
        for name in names[:SHAPES]:
            query = "SELECT checksum, state FROM stream_histories WHERE stream = ? AND part = 'recent'"
            recent = decode(*connection.execute(query, [name]).fetchone())
            points = (recent[column][-DISCOVERED_POINTS:].tobytes() for column in ("times", "values"))
            connection.execute("REPLACE INTO exchange_snapshots VALUES (?, 0, ?, ?)", [name, *points])
        for table in ("exchange_streams", "exchange_snapshots", "checkpoints", "stream_histories"):
            key, *others = (f'"{row[1]}"' for row in connection.execute(f"PRAGMA table_info({table})"))
            copy = f"INSERT INTO {table} SELECT ?, {', '.join(others)} FROM {table} WHERE {key} = ?"
            connection.executemany(copy, ((names[each], names[each % SHAPES]) for each in range(SHAPES, series)))
        rows = ((names[each], json.dumps([*labels_of(each).items()])) for each in range(SHAPES, series))
        connection.executemany("INSERT INTO discovered_series VALUES (?, 'load', ?, NULL, NULL)", rows)


def reached(stage: str, daemon: psutil.Process, url: str) -> None:
    spent = f"{time.time() - daemon.create_time():.0f} s, {cpu(daemon):.1f} CPU s"
    late = gauge(url, "crawler_late_turns_total")
    click.echo(f"{stage}: {spent}, {daemon.memory_info().rss / 1e6:.0f} MB, {late:.0f} late turns so far")


def measure(daemon: psutil.Process, url: str, state: Path, series: int, every: float, points: int) -> None:
    """Watch for so many periods, with a scrape of the metrics each minute."""
    end, before = time.monotonic() + every * points, (cpu(daemon), daemon.io_counters().write_bytes)
    turns = gauge(url, "crawler_turns_total")
    while (next_scrape := time.monotonic() + 60) < end + 30:
        get(f"{url}/metrics")
        time.sleep(max(min(next_scrape, end) - time.monotonic(), 0))
    spent, written = cpu(daemon) - before[0], daemon.io_counters().write_bytes - before[1]
    turns = gauge(url, "crawler_turns_total") - turns
    stored = sum(file.stat().st_size for file in state.iterdir()) / series
    click.echo(
        f"{turns / series:.2f} turns for each series in {points} periods; {spent / every / points:.0%} of the core, "
        f"{1e3 * spent / turns:.2f} ms a turn. For each series: {daemon.memory_info().rss / series / 1e3:.0f} kB of "
        f"memory, {stored / 1e3:.0f} kB stored, {60 * written / turns / 1e3:.1f} kB written in 60 points"
    )
    reached("Steady", daemon, url)
    time_route(daemon, url, "/forecasts")
    if len(text := time_route(daemon, url, "/metrics")) < 3e7:
        time_prometheus_client(text.decode())


if __name__ == "__main__":
    main()
