"""Times each strategy, post-processor, feed, route, command and call on a small input and on a large one."""

import asyncio
import contextlib
import json
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from urllib.parse import urlencode

import click
import numpy as np
import pandas as pd
import structlog
from aiohttp import web
from threadpoolctl import threadpool_limits

import crawler
from crawler.exchange.embedded.factory import create_exchange
from crawler.exchange.feeds.feed import Cursor
from crawler.exchange.feeds.settings import FeedSettings
from crawler.exchange.feeds.sources import FeedFactory
from crawler.exchange.server.api import Api
from crawler.exchange.server.settings import ServerSettings
from crawler.exchange.settings import ExchangeSettings
from crawler.exchange.wire import Request
from crawler.game.keys import mine
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.virtual import VirtualDriver
from crawler.runtime.workers import InlineWorkers
from strategies import Distribution, Series
from strategies.post import CrossSection
from training.game_streams import stream

Timings = Iterator[tuple[str, float]]
STEPS = [2, 6, 16, 60]
REPEATS = 20


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The quickest of a few runs, which also leaves out loading and compiling."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def series(rows: int, seed: int = 0, name: str = "s.json") -> Series:
    rng = np.random.default_rng(seed)
    values = np.sin(np.arange(rows) / 9) + rng.normal(0, 0.1, rows).cumsum() / 3 + rng.normal(0, 0.3, rows)
    return Series(name, 1.7e9 + 60.0 * np.arange(rows), values, rows)


def strategies(rows: int) -> Timings:
    """By the length of the history, of which a stream keeps 2,048 points."""
    for entry in sorted(entry_points(group="forecast_crawler.strategies")):
        if entry.name == "microcrawler":  # its cost is that of the user's own class
            continue
        kind = entry.load()
        whole = series(rows, name={"z1": "z1~a~70.json", "copula": "z2~a~b~70.json"}.get(entry.name, "s.json"))
        whole = Series(whole.name, whole.times, whole.values, rows, {"t.json": series(rows, 1, "t.json")})
        kind.prepare(kind.Options())
        strategy, known = kind(), whole.before(REPEATS)
        strategy.learn(known, known.count)
        if strategy.refit_every:
            fits = []
            yield f"{entry.name}: a fit", seconds(lambda: fits.append(strategy.fit(known, STEPS)), 2)  # noqa: B023
            strategy.adopt(fits[0])
        later = (whole.before(back) for back in reversed(range(REPEATS)))

        def point(strategy=strategy, later=later) -> None:
            strategy.learn(now := next(later), 1)
            strategy.forecast(now, STEPS)

        yield f"{entry.name}: a point", seconds(point, REPEATS)


def post_processors(streams: int) -> Timings:
    group = [series(300, seed) for seed in range(streams)]
    forecasts = [Distribution.normal(each.values[-5], 1) for each in group]
    for entry in sorted(entry_points(group="forecast_crawler.post_processors")):

        def apply(step=entry.load()()) -> None:  # noqa: B008
            step.apply(CrossSection(group, forecasts, [2] * streams, np.full(streams, np.nan)))

        yield entry.name, seconds(apply)


async def awaited(work: Callable[[], Awaitable[object]]) -> float:
    times = []
    for _ in range(5):
        started = time.perf_counter()
        await work()
        times.append(time.perf_counter() - started)
    return min(times)


def feeds(items: int) -> Timings:
    """By the number of items in the reply, the output or the file."""
    listed = {"items": [{"id": index, "load": index / 7} for index in range(items)]}
    labels = {f"label_{index}": "x" for index in range(items)}
    answer = {"status": "success", "data": {"resultType": "vector", "result": [{"metric": labels, "value": [1, "2"]}]}}

    async def timed(folder: Path) -> list[tuple[str, float]]:
        (folder / "reply.json").write_text(json.dumps(listed))
        (folder / "api/v1").mkdir(parents=True)
        (folder / "api/v1/query").write_text(json.dumps(answer))
        write_stream(folder / "rows.csv", items)
        app = web.Application()
        app.router.add_static("/", folder)
        async with contextlib.AsyncExitStack() as stack:
            await (runner := web.AppRunner(app, access_log=None)).setup()
            stack.push_async_callback(runner.cleanup)
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            described = {
                "url": {"url": f"{url}/reply.json", "path": "items[-1].load"},
                "prometheus": {"prometheus": url, "query": "up"},
                "command": {"command": ["cat", str(folder / "reply.json")], "path": "items[-1].load"},
                "machine": {"machine": "cpu_percent"},
                "csv": {"csv": folder / "rows.csv"},
            }
            found = []
            for name, settings in described.items():

                async def start(name=name, settings=settings):
                    (feed,) = FeedFactory(stack).feeds([FeedSettings(name=name, **settings)])
                    cursor = Cursor(time.time)
                    return partial(feed.collect, cursor._replace(position=(await feed.collect(cursor)).position))

                if name == "csv":
                    found.append(("csv: the start", await awaited(start)))
                found.append((f"{name}: a reading", await awaited(await start())))
            return found

    with tempfile.TemporaryDirectory() as folder:
        yield from asyncio.run(timed(Path(folder)))


def routes(streams: int) -> Timings:
    """By the number of streams, all played by one key against the baseline. Without the socket."""
    clock, rng, database, key = VirtualDriver(1.7e9), np.random.default_rng(0), Database(None), mine(7, 10**8)
    settings = ExchangeSettings(rivals=("baseline",), z_streams=False)
    engine, _ = create_exchange(settings, clock, rng, InlineWorkers(), database, live=True)
    api = Api(engine, ServerSettings(requests_per_second=1e9), database, rng, LogAggregator())
    engine.join(key.code, "Player")
    for index in range(streams):
        engine.publish(made := engine.open_stream(f"s{index}.json", key.code if index < 2 else "sponsor"), 0.0)
        for pool in made.pools.values():
            engine.submit(key.code, pool.horizon, rng.standard_normal(225))
    clock.stall(4000)
    for made in engine.streams.values():
        engine.publish(made, 0.1)
    database.save()
    secret, name = key.reveal(), "s0.json"
    parameters = {"write_key": secret, "delay": 70, "value": 1, "values": ",".join(map(str, range(225)))}
    asked = [
        *(f"GET /{route}" for route in ("config.json", "sponsors", "budgets", "prizes", "volumes", "overall")),
        *(f"GET /{route}/{name}" for route in ("live", "lagged", "cdf", "crowd", "forecast", "leaderboards")),
        *(f"GET /{route}/{name}" for route in ("predictions", "samples")),
        *(f"GET /{route}/KEY" for route in ("active", "account", "balance", "performance", "transactions")),
        *(f"GET /{route}/KEY" for route in ("confirms", "errors", "warnings", "repository", "accuracy")),
        "GET /",
        *(f"{method}/{name}" for method in ("PUT /live", "PATCH /live", "PUT /submit", "DELETE /submit")),
        "PUT /copula/",
    ]
    for line in asked:
        method, target = line.replace("KEY", secret).split()
        together = {"names": "s0.json,s1.json", "values": "1,2"} if "copula" in line else {}
        request = Request(method, target, urlencode(parameters | together).encode())

        async def ask(request=request, line=line) -> None:
            assert (await api.answer(request)).status == 200, line

        yield line, asyncio.run(awaited(ask))


def write_stream(path: Path, rows: int, seed: int = 0) -> Path:
    _, values = stream(np.random.default_rng(seed), max(2 * rows, 600))
    lines = (f"{1_700_000_000 + 60 * row},{value!r}\n" for row, value in enumerate(values[:rows].tolist()))
    path.write_text("time,value\n" + "".join(lines))
    return path


def commands(size: int) -> Timings:
    """Whole processes, on files of `size` rows, a state folder of `size` streams, and `size` patterns."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows, state = write_stream(folder / "rows.csv", size, seed=3), ["--state-dir", folder / "state"]
        (folder / "c.yaml").write_text(f"streams: {{exclude: {[f'p{index}*' for index in range(size // 10)]}}}")
        (folder / "last.yaml").write_text("strategies: [{use: [last]}]")
        (table := pd.read_csv(rows)).to_parquet(folder / "rows.parquet")
        table.to_excel(folder / "rows.xlsx", index=False)
        (folder / "quick.yaml").write_text("exchange: {rivals: [baseline]}")
        lines = (
            f"s{index},{1_700_000_000 + 60 * row},{row * index % 7}\n" for row in range(16) for index in range(size)
        )
        (folder / "panel.csv").write_text("series,time,value\n" + "".join(lines))

        def run(*arguments: object) -> None:
            subprocess.run([sys.executable, "-m", "crawler", *map(str, arguments)], check=True, capture_output=True)

        run("run", *state, "--config", folder / "quick.yaml", "--replay", folder / "panel.csv", "--speed", 6e4 / size)
        for label, arguments in {
            "--help": [],
            "check": [folder / "c.yaml"],
            "strategies": [],
            "schema": [],
            "key": state,
            "status": state,
            "report": [*state, "--out", folder / "report.html"],
            "export": state,
            "withdraw": [*state, "s1.json"],
            "forecast": [rows],
            "forecast --steps": [size, rows],
            "forecast --horizons": ["1h,1d,1w", rows],
            "forecast --until": [1e6, rows],
            "forecast --plot": [folder / "next.png", rows],
            "forecast (Parquet)": [folder / "rows.parquet"],
            "forecast (workbook)": [folder / "rows.xlsx"],
            "backtest": [rows],
            "backtest --steps": [12, rows],
            "backtest --against": [folder / "last.yaml", rows],
            "backtest --alerts-out": [folder / "alerts.csv", rows],
        }.items():
            command = label.partition(" (")[0].split()
            yield label, seconds(lambda: run(*command, *arguments), 1 + (command[0] != "backtest"))  # noqa: B023


def calls(rows: int) -> Timings:
    """The Python interface, by the number of rows. A table has series of 100 rows."""
    whole, times = series(rows + REPEATS), pd.date_range("2000-01-01", periods=100, freq="MS")
    forecaster, later = crawler.Forecaster(steps=12), iter(range(rows, rows + REPEATS))
    forecaster.update(whole.values[:rows], whole.times[:rows])

    def point() -> None:
        forecaster.update(whole.values[row := next(later)], whole.times[row])
        forecaster.forecast()

    table = pd.DataFrame(whole.values[:rows].reshape(-1, 100).T, times)
    yield "forecast", seconds(lambda: crawler.forecast(whole.values, whole.times))
    yield "forecast_frame", seconds(lambda: crawler.forecast_frame(table), 1)
    yield "Forecaster: a point", seconds(point, REPEATS)
    yield "Forecaster.until", seconds(lambda: forecaster.until(1e6))
    yield "Forecaster: save and load", seconds(lambda: pickle.loads(pickle.dumps(forecaster)))


SIZES = {
    strategies: (200, 2048),
    post_processors: (20, 2000),
    feeds: (100, 10_000),
    routes: (100, 10_000),
    commands: (1000, 10_000),
    calls: (1000, 100_000),
}


@click.command(help=__doc__)
@click.argument("only", nargs=-1, type=click.Choice([family.__name__ for family in SIZES]))
def main(only: tuple[str, ...]) -> None:
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("error"))
    for family, sizes in SIZES.items():
        if not only or family.__name__ in only:
            with threadpool_limits(1):
                small, large = (dict(family(size)) for size in sizes)
            print(f"\n{family.__name__:28}{sizes[0]:10,}{sizes[1]:10,}  ms")
            for name in small:
                print(f"{name:28}{1e3 * small[name]:10.2f}{1e3 * large[name]:10.2f}", flush=True)


if __name__ == "__main__":
    main()
