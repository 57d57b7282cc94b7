"""Times `crawler run` on the series of one query to a mock Prometheus, from its first start to steady watching."""

import asyncio
import json
import multiprocessing
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from urllib.request import urlopen

import click
import numpy as np
import psutil
from aiohttp import web
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

SHAPES = 16
"""The series share so many shapes, which keeps the mock cheap."""


def serve(listener: socket.socket, count: int) -> None:
    labels = [
        json.dumps({"instance": f"host-{each // 50}:9100", "job": "api", "route": f"r{each % 50}"})
        for each in range(count)
    ]

    async def answer(request: web.BaseRequest) -> web.Response:
        query, is_range = request.query, request.path.endswith("range")
        times = np.array([time.time()])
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
@click.option("--history-days", default=35.0, show_default=True)
@click.option("--minutes", default=5, show_default=True, help="How long steady watching is measured.")
def main(series: int, history_days: float, minutes: int) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as folder:
        mock = multiprocessing.get_context("fork").Process(target=serve, args=(listener, series), daemon=True)
        mock.start()
        feed = {"name": "load", "prometheus": f"http://127.0.0.1:{listener.getsockname()[1]}", "query": "load"}
        feed |= {"discover": True, "max_series": series, "history_days": history_days}
        config, log = Path(folder, "c.yaml"), Path(folder, "log")
        config.write_text(json.dumps({"feeds": [feed], "monitoring": {"port": 0}, "state_dir": "state"}))
        with log.open("w") as output:
            daemon = psutil.Popen([sys.executable, "-m", "crawler", "run", "--config", config], stderr=output)
        try:
            measure(daemon, log, series, minutes)
        finally:
            daemon.terminate()
            daemon.wait()
            mock.terminate()
        entries = [json.loads(line) for line in log.read_text().splitlines() if line.startswith("{")]
        click.echo(f"Warnings: {sorted({each['event'] for each in entries if each['level'] != 'info'})}")


def measure(daemon: psutil.Popen, log: Path, series: int, minutes: int) -> None:
    while not (found := re.search(r'"url": ?"(.*?)".*"monitoring"|"monitoring".*"url": ?"(.*?)"', log.read_text())):
        if daemon.poll() is not None:
            raise subprocess.CalledProcessError(daemon.returncode, "crawler run", stderr=log.read_text())
        time.sleep(0.1)
    url, started, at_start = found[1] or found[2], time.monotonic(), cpu(daemon)

    def reached(stage: str) -> None:
        spent = f"{time.monotonic() - started:.0f} s, {cpu(daemon) - at_start:.1f} CPU s"
        late = gauge(url, "crawler_late_turns_total")
        click.echo(f"{stage}: {spent}, {daemon.memory_info().rss / 1e6:.0f} MB, {late:.0f} late turns")

    while gauge(url, "crawler_turns_total") < series:
        time.sleep(0.5)
    reached("Every series forecast")
    while gauge(url, "crawler_streams_awaiting_history"):
        time.sleep(2)
    reached("History learned")
    time.sleep(5)
    before = cpu(daemon)
    time.sleep(60 * minutes)
    each = (cpu(daemon) - before) / minutes / series
    stored = sum(file.stat().st_size for file in log.with_name("state").iterdir()) / series
    click.echo(f"For each series: {1e3 * each:.2f} CPU ms a minute, {stored / 1e3:.0f} kB stored")
    reached("Steady")
    time_route(daemon, url, "/forecasts")
    time_prometheus_client(time_route(daemon, url, "/metrics").decode())


if __name__ == "__main__":
    main()
