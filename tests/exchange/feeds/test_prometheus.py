import asyncio

import numpy as np
import pytest
from aiohttp import web

from crawler.exchange.interface import StreamFacts
from tests.exchange.feeds.support import Feeding, mock_server
from tests.support import START

DAY = 86400


class Prometheus:
    """A server whose series each have their time as their value. `series` maps a label to when it exists."""

    def __init__(self, clock):
        self._clock, self.series, self.extra = clock, {"a": (0, np.inf)}, {}
        self.failure = lambda route, query: None

    async def answer(self, request):
        route, query = request.path.rpartition("/")[2], request.query
        if (failure := self.failure(route, query)) is not None:
            return failure
        times = np.array([self._clock.now()])
        if route == "query_range":
            start, end, step = (float(query[key]) for key in ("start", "end", "step"))
            if (end - start) / step > 11_000:
                return error(400, "bad_data", "exceeded maximum resolution")
            times = np.arange(start, end + 1e-4, step)
        result = []
        for label, (first, last) in self.series.items():
            if points := [[time, str(time)] for time in times[(times >= first) & (times <= last)].tolist()]:
                result.append(
                    {"metric": {"pod": label}} | ({"value": points[0]} if route == "query" else {"values": points})
                )
        data = {"resultType": "vector" if route == "query" else "matrix", "result": result}
        return web.json_response({"status": "success", "data": data} | self.extra)


def error(status, kind, message):
    return web.json_response({"status": "error", "errorType": kind, "error": message, "data": "secret"}, status=status)


def with_server(test):
    """Run an async test that takes the server, the publisher, and a function that starts the feed."""

    def run(tmp_path, case):
        async def main():
            async with Feeding(tmp_path, tmp_path / "state") as feeding:
                server = Prometheus(feeding.clock)
                url = await feeding.enter_async_context(mock_server(server.answer))

                def start(**options):
                    return feeding.start({"prometheus": url, "query": "sum(x{a='b c'})", "history_days": 1, **options})

                await test(server, feeding, start, *case)

        asyncio.run(main())

    return run


def cases(*rows):
    return lambda test: pytest.mark.parametrize("case", rows or [()])(with_server(test))


def assert_whole(feeding, days):
    """Each value is at its time, with no gap: a minute apart for the newest 2,048, and one in every five before."""
    times = np.array(feeding.times())
    assert (feeding.values(), times[-1]) == (times.tolist(), feeding.clock.time)
    assert times[0] < feeding.clock.time - days * DAY + 301
    assert (set(np.diff(times[-2048:])), set(np.diff(times // 300)) - {0}) == ({60}, {1})


@cases()
async def test_five_weeks_come_in_pages_and_a_stop_leaves_no_gap(server, feeding, start):
    await start(history_days=35)
    await feeding.advance(60)
    assert_whole(feeding, 35)
    feeding.clock.time += 5 * DAY
    await start(history_days=35)
    assert_whole(feeding, 40)
    assert not feeding.faults()


@cases(("query", "feed_failed"), ("query_range", "feed_warning"))
async def test_a_server_that_is_down_at_first_costs_no_history(server, feeding, start, failing, event):
    server.failure = lambda route, query: error(503, "unavailable", "TSDB not ready") if route == failing else None
    await start()
    await feeding.advance(60)
    assert "(unavailable): TSDB not ready" in feeding.faults()[event]
    assert len(feeding.values()) == (2 if failing == "query_range" else 0)
    server.failure = lambda route, query: None
    await feeding.advance(60)
    await feeding.advance(0)
    assert_whole(feeding, 1)


@cases((422, "execution"), (503, "timeout"))
async def test_a_page_that_is_too_much_shrinks(server, feeding, start, status, kind):
    def failure(route, query):
        is_long = float(query.get("end", 0)) - float(query.get("start", 0)) > 200 * 60
        return error(status, kind, "too much") if is_long else None

    server.failure = failure
    await start()
    await feeding.advance(60)
    assert_whole(feeding, 1)
    assert not feeding.faults()


@cases((422, 0), (503, 60))
async def test_history_that_cannot_be_had_is_reported_and_the_feed_goes_on(server, feeding, start, status, waits):
    def failure(route, query):
        return error(status, "execution", "too many") if float(query.get("end", START)) < START - DAY else None

    server.failure = failure
    await start(history_days=10)
    for minutes in range(waits):
        assert len(feeding.values()) == minutes + 1
        await feeding.advance(60)
    await feeding.advance(0)
    assert_whole(feeding, 1.4)
    assert "only 1.42 days came" in feeding.faults()["history_cut"]


@cases()
async def test_a_changed_label_keeps_the_past(server, feeding, start):
    server.series = {"old": (0, START - 3300), "new": (START - 3600, np.inf)}
    await start()
    assert (len(feeding.times()), feeding.faults()) == (1441, {})
    server.failure = lambda route, query: web.Response(status=503)
    await start()
    assert feeding.host.engine.facts["a.json"] == StreamFacts(feed="a", labels=(("pod", "new"),), period=60)


@cases(
    ({"series": {}}, "no series; check"),
    ({"series": {"a": (0, np.inf), "b": (0, np.inf)}}, "2 series, not one; set `discover: true`"),
    ({"extra": {"data": {"resultType": "matrix", "result": [{"values": []}]}}}, "range vector"),
    ({"extra": {"data": "secret"}}, "not Prometheus's"),
    ({"extra": {"warnings": ["partial response"]}}, "warns: partial response"),
    ({"failure": lambda *_: error(400, "bad_data", "parse error")}, "parse error"),
    ({"failure": lambda *_: error(401, "denied", "Bearer secret has expired")}, "[hidden] has expired"),
    ({"failure": lambda *_: web.Response(status=503, text="secret")}, "HTTP 503 Service Unavailable"),
)
async def test_a_problem_is_named(server, feeding, start, changes, reason):
    vars(server).update(changes)
    await start(headers={"Authorization": "Bearer secret"})
    (logged,) = feeding.faults().values()
    assert (reason in logged, "secret" in logged) == (True, False)
