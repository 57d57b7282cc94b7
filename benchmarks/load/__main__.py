"""Runs `crawler run` on one core against our server on the other, and measures it from the server's side."""

import contextlib
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import psutil

from benchmarks.load.host import PERIOD, host
from benchmarks.load.official import loopback_bytes, official_costs

LATE = 45.0
"""Later than this, a submission misses the arrival that it was meant for."""


class Bench:
    """An exchange in a process of its own, and the crawlers that are measured against it."""

    def __init__(self, folder: Path, streams: int, history: int, together: bool) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.folder, self.url = folder, f"http://127.0.0.1:{port}"
        # The policy is off so that every horizon is played, whatever it wins.
        (folder / "crawler.yaml").write_text(f"exchange: {{url: '{self.url}'}}\nbankroll: {{policy: everything}}\n")
        self._pipe, theirs = multiprocessing.Pipe()
        arguments = (folder / "host", port, streams, history, together, theirs)
        self.host = multiprocessing.get_context("spawn").Process(target=host, args=arguments)
        self.host.start()
        self.news()

    def news(self) -> dict:
        self._pipe.send(None)
        return self._pipe.recv()

    @contextlib.contextmanager
    def crawling(self) -> Iterator[psutil.Process]:
        command = ["-m", "crawler", "run", "--config", self.folder / "crawler.yaml", "--state-dir", self.folder / "own"]
        with (
            (self.folder / "log").open("a") as log,
            subprocess.Popen([sys.executable, *command], stderr=log) as crawler,
        ):
            os.sched_setaffinity(crawler.pid, {min(os.sched_getaffinity(0))})
            try:
                yield psutil.Process(crawler.pid)
            finally:
                asked = time.monotonic()
                crawler.terminate()
                print(f"stopped with code {crawler.wait()} in {time.monotonic() - asked:.1f} s")

    def seconds_until(self, reached, limit: float = 1500) -> float:
        started = time.monotonic()
        while not reached(self.news()):
            if time.monotonic() - started > limit:
                raise click.ClickException(f"gave up; the log ends\n{(self.folder / 'log').read_text()[-2000:]}")
            time.sleep(0.1)
        return time.monotonic() - started


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def cpu(process: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:4]) for each in family(process))


def wait_for_first_fits(crawler: psutil.Process) -> None:
    """Every new stream is fitted once, in the worker, and then only after another 1,000 points."""
    time.sleep(PERIOD)
    while any(worker.cpu_percent(5) > 2 for worker in crawler.children()):
        pass


def watch(bench: Bench, crawler: psutil.Process, minutes: int) -> tuple[float, float]:
    """Prints a line a minute and a summary. Returns CPU seconds for a submission and bytes for a point."""
    server, counts, answers = psutil.Process(bench.host.pid), Counter(), []
    bench.news()
    before = np.array([cpu(crawler), cpu(server), loopback_bytes()])
    for minute in range(1, minutes + 1):
        time.sleep(PERIOD)
        news = bench.news()
        counts += news["counts"]
        answers += news["answers"]
        memory = [round(each.memory_info().rss / 1e6) for each in family(crawler)]
        print(
            f"minute {minute}: {news['counts']['submissions']} submissions, {sum(memory)} MB {memory}, "
            f"{crawler.num_fds()} files, {crawler.num_threads()} threads;",
            f"server {server.memory_info().rss / 1e6:.0f} MB",
            flush=True,
        )
    spent, serving, sent = np.array([cpu(crawler), cpu(server), loopback_bytes()]) - before
    waits, budgets = np.array(answers).T
    print(f"{counts['points']} points; late or missed: {(waits > LATE).sum() + counts['missed']}")
    print("answered in {:.2f} s (median), {:.2f} s (99%), {:.2f} s (all)".format(*np.quantile(waits, [0.5, 0.99, 1])))
    if budgets.max() > budgets.min():
        print(f"the most valuable tenth within {waits[budgets > budgets.min()].max():.1f} s")
    print(f"crawler {spent / minutes / PERIOD:.0%} of a core, server {serving / minutes / PERIOD:.0%}")
    each, traffic = spent / counts["submissions"], sent / counts["points"]
    requests = counts["requests"] / counts["points"]
    print(f"{1000 * each:.3f} ms a submission; {requests:.2f} requests and {traffic:.0f} B a point")
    return each, traffic


@click.command(help=__doc__)
@click.option("--streams", default=1000, show_default=True)
@click.option("--history", default=1000, show_default=True, help="Points that each stream starts with.")
@click.option("--minutes", default=10, type=click.IntRange(0, 45), show_default=True, help="0 times only the start.")
@click.option("--together", is_flag=True, help="All streams tick in the same second.")
def main(streams: int, history: int, minutes: int, together: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), streams, history, together)
        try:
            with bench.crawling() as crawler:
                waited = bench.seconds_until(lambda news: news["entered"] == 4 * streams)
                print(f"cold start: {4 * streams} horizons entered in {waited:.1f} s", flush=True)
                if not minutes:
                    return
                wait_for_first_fits(crawler)
                each, traffic = watch(bench, crawler, minutes)
            bench.news()
            with bench.crawling():
                waited = bench.seconds_until(lambda news: news["counts"]["submissions"])
                time.sleep(PERIOD)
                counts = bench.news()["counts"]
                print(f"restart: submitting in {waited:.1f} s; in the next minute {dict(counts)}")
            official, sent = official_costs(bench.url, min(streams, 150))
            print(f"official: {1000 * official:.1f} ms a submission, {sent:.0f} B for four horizons")
            print(f"ours over official: CPU 1/{official / each:.1f}, bytes 1/{sent / traffic:.1f}")
        finally:
            bench.host.terminate()
            bench.host.join()


if __name__ == "__main__":
    main()
