"""The strategies, the post-processors and the feeds."""

import asyncio
import contextlib
import json
import tempfile
import time
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
from aiohttp import web

from benchmarks.scaling.common import REPEATS, Timings, awaited, seconds, series, write_stream
from crawler.exchange.feeds.feed import Cursor
from crawler.exchange.feeds.settings import FeedSettings
from crawler.exchange.feeds.sources import FeedFactory
from strategies import Distribution, Series
from strategies.post import CrossSection

STEPS = [2, 6, 16, 60]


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
