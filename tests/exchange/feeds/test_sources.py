import asyncio
import contextlib
import os
import sys

import psutil
import pytest
from aiohttp import web

from crawler.config import Config
from crawler.exchange.feeds.feed import Feed, FeedError
from crawler.exchange.feeds.publisher import EngineSink, Publisher
from crawler.exchange.feeds.sources import open_feeds
from crawler.runtime.clock import WallClock
from crawler.runtime.virtual import VirtualDriver
from tests.exchange.support import Host
from tests.support import START


async def mock(request):
    query = request.query.get("query")
    series = {"metric": {}, "value": [1, "7.5"], "values": [[START, "1"], [START + 1, "NaN"], [START + 2, "2"]]}
    if request.path == "/stats":
        return web.json_response({"queues": [{"length": 3, "who": request.headers.get("X-Token")}], "a-b": "4.5"})
    if query == "bad(":
        return web.json_response({"status": "error", "error": "parse error"}, status=400)
    if query:
        result = [series] * (2 if query == "many" else 1)
        return web.json_response({"status": "success", "data": {"resultType": "vector", "result": result}})
    return web.Response(status=503)


def first_readings(folder, **feed):
    """The stream's values after the start, and the reasons of any faults."""

    async def main():
        async with contextlib.AsyncExitStack() as stack:
            runner = web.ServerRunner(web.Server(mock))
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            for source in {"url", "prometheus"} & feed.keys():
                feed[source] = f"http://127.0.0.1:{runner.addresses[0][1]}{feed[source]}"
            config = Config.model_validate({"feeds": [{"name": "a", **feed}]}, context={"folder": folder})
            publisher = Publisher(
                EngineSink(host.engine), host.clock, await open_feeds(config.feeds, stack), host.events
            )
            await publisher.start()
            while publisher._tasks:
                await asyncio.sleep(0.01)

    host = Host(WallClock())
    asyncio.run(main())
    stream = host.engine.streams.get("a.json")
    return list(stream.values) if stream else [], " ".join(reason for _, reason in host.events.unreported_faults())


def python(code):
    return [sys.executable, "-Sc", code]


@pytest.mark.parametrize(
    ("feed", "values"),
    [
        ({"url": "/stats", "path": "queues[0].length"}, [3]),
        ({"url": "/stats", "path": '"a-b"'}, [4.5]),
        ({"url": "/stats", "path": "queues[0].who", "headers": {"X-Token": "8"}}, [8]),
        ({"prometheus": "", "query": "sum(rate(x{a='b c'}[1m]))"}, [1, 2, 7.5]),
        ({"command": ["echo", " 2.5"]}, [2.5]),
        ({"command": ["echo", '{"a": [1, 6]}'], "path": "a[-1]"}, [6]),
        ({"command": [*python("import sys; print(len(sys.argv[1]))"), "$(id); *"]}, [8]),
        ({"command": ["cat", "beside"]}, [9]),
        ({"machine": "memory_percent"}, [pytest.approx(psutil.virtual_memory().percent, abs=20)]),
        ({"machine": "cpu_percent"}, [pytest.approx(55, abs=60)]),
    ],
    ids=range(10),
)
def test_each_source_makes_a_stream(tmp_path, feed, values):
    (tmp_path / "beside").write_text("9\n")
    assert first_readings(tmp_path, **feed) == (values, "")


@pytest.mark.parametrize(
    ("feed", "reason"),
    [
        ({"url": "/down?token=secret"}, "HTTP 503"),
        ({"url": "/stats", "path": "queue"}, "found nothing"),
        ({"url": "/stats"}, "found an object"),
        ({"prometheus": "", "query": "many"}, "2 series"),
        ({"prometheus": "", "query": "bad("}, "parse error"),
        ({"command": ["false"]}, "status 1"),
        ({"command": ["/no/such/program", "secret"]}, "cannot be started"),
        ({"command": ["echo", "nan"]}, "finite number"),
        ({"command": ["yes"]}, "printed more than"),
        ({"csv": "absent.csv"}, "No such file"),
    ],
    ids=range(10),
)
def test_a_failure_is_logged_with_its_cause(tmp_path, feed, reason):
    values, reasons = first_readings(tmp_path, **feed)
    assert (values, reason in reasons, "secret" in reasons) == ([], True, False)


def test_a_hung_command_is_killed_with_its_children(tmp_path):
    command = ["sh", "-c", "sleep 60 & echo $! > child; wait"]
    assert first_readings(tmp_path, command=command, timeout=0.5) == ([], "no reading within 0.5 s")
    with contextlib.suppress(psutil.NoSuchProcess):
        assert psutil.Process(int((tmp_path / "child").read_text())).status() == psutil.STATUS_ZOMBIE


class CountingFeed(Feed):
    """A feed whose values count its readings."""

    every, group = 10.0, "together"

    def __init__(self, label, takes):
        self.label, self._takes = label, takes

    async def read(self):
        await asyncio.sleep(self._takes)
        return {self.label: 1 / self._takes}


def test_a_feed_that_fails_hangs_or_is_slow_does_not_cost_its_group():
    host, batches = Host(VirtualDriver(START)), []
    host.engine.on_publication.append(lambda streams: batches.append(sorted(stream.name for stream in streams)))
    takes = {"a.json": 1, "b.json": 2, "slow.json": 7, "hung.json": 1e9, "failing.json": 0}
    publisher = Publisher(
        EngineSink(host.engine), host.clock, [CountingFeed(*each) for each in takes.items()], host.events
    )
    host.clock.run(host.clock.drive([publisher.job()], START + 99))
    assert (batches.count(["a.json", "b.json"]), batches.count(["slow.json"]), len(batches)) == (10, 10, 20)
    assert host.events.faults["feed_failed"] >= 12


class GrowingFile:
    """A CSV file that a test appends to, and the feed that follows it."""

    def __init__(self, folder, text, **options):
        self.path = folder / "a.csv"
        self.path.write_text(text)
        config = Config.model_validate({"feeds": [{"name": "a", "csv": self.path, **options}]})
        (self.feed,) = asyncio.run(open_feeds(config.feeds, None))
        self.past = asyncio.run(self.feed.backfill(2e9)).get("a.json", [[], []])

    def append(self, text):
        with self.path.open("a") as file:
            file.write(text)
        values = []
        while reading := asyncio.run(self.feed.read()):
            values.append(reading["a.json"])
        return values


def rows(first, last):
    return "".join(f"{START + 60 * row:.0f},{row}\n" for row in range(first, last))


@pytest.mark.parametrize("size", [0, 3, 50_000])
def test_a_csv_gives_history_and_then_each_whole_new_row_once(tmp_path, size):
    file = GrowingFile(tmp_path, "time,value\n" + rows(0, size))
    times, values = file.past
    assert list(values[-2048:]) == list(range(size))[-2048:]
    assert not size or (times[-1] - times[0], times[-1]) == (60 * (len(times) - 1), file.path.stat().st_mtime)
    text = rows(size, size + 3)
    assert [file.append(part) for part in ("", text[:-1], "5\n", "")] == [
        [],
        [size, size + 1],
        [10 * (size + 2) + 5],
        [],
    ]


def test_a_csv_may_be_rotated_rewritten_or_have_a_bad_line(tmp_path):
    file = GrowingFile(tmp_path, "time,value\n" + rows(0, 20))
    file.path.write_text("time,value\n" + rows(20, 22))
    assert file.append("") == [20, 21]
    file.path.write_text("time,value\n" + rows(15, 23))
    assert file.append("") == [22]
    with pytest.raises(FeedError, match="is not a number"):
        file.append(rows(23, 24) + "oops,what\n" + rows(24, 25))
    assert (file.append(""), file.append(rows(25, 26))) == ([23, 24], [25])


def test_a_csv_needs_no_times_and_may_be_saved_the_european_way(tmp_path):
    assert GrowingFile(tmp_path, "5\n5\n").append("5\n6\n") == [5, 6]
    file = GrowingFile(tmp_path, "Zeit;Last;Temp\r\n25.01.2024 10:00;1,5;20\r\n", value_column="Last")
    assert file.append("25.01.2024 10:01;2,5;21\r\n") == [2.5]


def test_a_pipe_is_not_waited_on(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "not an ordinary file" in first_readings(tmp_path, csv="pipe")[1]


@pytest.mark.parametrize(
    ("feeds", "hint"),
    [
        ([{}], "exactly one of"),
        ([{"command": "echo 1"}], "tuple"),
        ([{"machine": "load", "path": "a"}], "does not go with"),
        ([{"url": "file:///a"}], "http://"),
        ([{"url": "http://localhost", "path": "a.b-c"}], "in quotes"),
        ([{"machine": "load"}] * 2, "two feeds"),
        (
            [{"machine": "load", "group": "g"}, {"name": "b", "machine": "load", "group": "g", "every": 5}],
            "same `every`",
        ),
    ],
)
def test_a_mistake_in_a_feed_is_named(feeds, hint):
    with pytest.raises(ValueError, match=hint):
        Config.model_validate({"feeds": [{"name": "a", **feed} for feed in feeds]})
