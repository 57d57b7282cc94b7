import asyncio
import contextlib
import os
import sys
from dataclasses import replace

import psutil
import pytest
from aiohttp import web
from yarl import URL

from crawler.config import Config, load_config
from crawler.errors import InputError
from crawler.exchange.feeds.feed import SampledFeed
from crawler.exchange.feeds.host import HostSink
from crawler.exchange.feeds.publisher import Publisher
from crawler.exchange.feeds.web import proxy_for
from crawler.runtime.virtual import VirtualDriver
from tests.exchange.feeds.support import Feeding, mock_server
from tests.exchange.support import OWNER, Host, client
from tests.support import START


async def mock(request):
    if request.path == "/stats":
        reply = {"queues": [{"length": 3, "who": request.headers.get("X-Token")}], "a-b": "4.5", "owner": "secret"}
        return web.json_response(reply | {"bearer": request.headers.get("Authorization", "")[7:], **request.query})
    if request.path == "/moved":
        raise web.HTTPFound("/stats", headers={"Content-Security-Policy": "x" * 20_000})
    return web.Response(status=503, reason="secret", text="secret")


def first_readings(folder, **feed):
    """The stream's values after the start, and the reasons of any faults."""

    async def main():
        async with mock_server(mock) as url, Feeding(folder) as feeding:
            await feeding.start({**feed, "url": url + feed["url"]} if "url" in feed else feed)
            return feeding.values(), " ".join(feeding.faults().values())

    return asyncio.run(main())


def python(code):
    return [sys.executable, "-Sc", code]


@pytest.mark.parametrize(
    ("feed", "values"),
    [
        ({"url": "/stats", "path": "queues[0].length"}, [3]),
        ({"url": "/stats", "path": '"a-b"'}, [4.5]),
        ({"url": "/stats", "path": "queues[0].who", "headers": {"X-Token": "8"}}, [8]),
        ({"url": "/moved", "path": "queues[0].length"}, [3]),
        ({"url": "/stats", "path": "bearer", "token": {"file": "beside"}}, [9]),
        ({"url": "/stats", "path": "bearer", "token": {"credential": "beside"}}, [9]),
        ({"url": "/stats?key={token}", "path": "key", "token": {"env": "TOKEN"}}, [12]),
        (
            {"url": "/stats", "path": "queues[0].who", "headers": {"X-Token": "3{token}"}, "token": {"env": "TOKEN"}},
            [312],
        ),
        ({"command": ["echo", " 2.5"]}, [2.5]),
        ({"command": ["echo", '{"a": [1, 6]}'], "path": "a[-1]"}, [6]),
        ({"command": [*python("import sys; print(len(sys.argv[1]))"), "$(id); *"]}, [8]),
        ({"command": ["cat", "beside"]}, [9]),
        ({"machine": "memory_percent"}, [pytest.approx(psutil.virtual_memory().percent, abs=20)]),
        ({"machine": "cpu_percent"}, [pytest.approx(55, abs=60)]),
    ],
)
def test_each_source_makes_a_stream(tmp_path, monkeypatch, feed, values):
    monkeypatch.setenv("TOKEN", "12")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    (tmp_path / "beside").write_text("9\n")
    assert first_readings(tmp_path, **feed) == (values, "")


@pytest.mark.parametrize(
    ("feed", "reason"),
    [
        ({"url": "/down?token=secret"}, "HTTP 503"),
        ({"url": "/stats", "path": "queue"}, "found nothing"),
        ({"url": "/stats"}, "found an object"),
        ({"url": "/stats", "path": "abs(owner)"}, "abs() something other than number"),
        ({"url": "/stats", "path": "sum(@)"}, "sum()"),
        ({"url": "/stats", "path": "owner"}, "finite number"),
        ({"url": "/moved", "headers": {"X-Token": "secret"}}, "HTTP 302"),
        ({"url": "/stats", "token": {"env": "secret"}}, "not set"),
        ({"url": "/stats", "token": {"file": "secret"}}, "No such file"),
        ({"url": "/stats", "token": {"credential": "secret"}}, "LoadCredential"),
        ({"command": ["false"]}, "status 1"),
        ({"command": ["/no/such/program", "secret"]}, "cannot be started"),
        ({"command": ["echo", "nan"]}, "finite number"),
        ({"command": ["yes"]}, "printed more than"),
        ({"csv": "absent.csv"}, "No such file"),
    ],
)
def test_a_failure_is_logged_with_its_cause(tmp_path, feed, reason):
    values, reasons = first_readings(tmp_path, **feed)
    assert (values, reason in reasons, "secret" in reasons) == ([], True, False)


def test_a_hung_command_is_killed_with_its_children(tmp_path):
    command = ["sh", "-c", "sleep 60 & echo $! > child; wait"]
    assert first_readings(tmp_path, command=command, timeout=0.5) == ([], "no reading within 0.5 s")
    with contextlib.suppress(psutil.NoSuchProcess):
        assert psutil.Process(int((tmp_path / "child").read_text())).status() == psutil.STATUS_ZOMBIE


class CountingFeed(SampledFeed):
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
        host.engine, host.clock, [CountingFeed(*each) for each in takes.items()], host.events, host.database
    )
    host.clock.run(host.clock.drive([publisher.job()], START + 99))
    assert (batches.count(["a.json", "b.json"]), batches.count(["slow.json"]), len(batches)) == (10, 10, 20)
    assert host.events.faults["feed_failed"] >= 12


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
        ([{"url": "http://localhost/{token}"}], "needs a `token`"),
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


@pytest.mark.parametrize(
    "slip",
    [
        'headers: "Authorization: Bearer secret"',
        "headers: {Authorization Bearer secret: x}",
        "headers: [secret]",
        "token: secret",
        "token: {env: [secret]}",
    ],
)
def test_a_slip_in_a_key_that_holds_secrets_is_not_quoted(tmp_path, slip):
    (tmp_path / "c.yaml").write_text(f"feeds:\n  - name: a\n    url: http://localhost\n    {slip}\n")
    with pytest.raises(InputError, match=r"c.yaml:4") as raised:
        load_config(tmp_path / "c.yaml")
    assert "secret" not in str(raised.value)


def test_processes_are_not_counted_where_some_are_hidden(tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "pids", lambda: [1, 70, 71])
    assert first_readings(tmp_path, machine="processes") == ([3], "")
    monkeypatch.setattr(psutil, "pids", lambda: [70, 71])
    values, reason = first_readings(tmp_path, machine="processes")
    assert (values, "hides" in reason) == ([], True)


def test_a_proxy_is_used_unless_the_host_is_exempt(tmp_path, monkeypatch):
    async def proxy(request):
        return web.json_response(7 if request.raw_path.startswith("http://feed.invalid") else -1)

    async def main():
        async with mock_server(proxy) as address, mock_server(mock) as direct, Feeding(tmp_path) as feeding:
            monkeypatch.setenv("http_proxy", address)
            monkeypatch.setenv("no_proxy", ".exempt.invalid")
            await feeding.start(
                {"url": "http://feed.invalid/"}, {"name": "b", "url": f"{direct}/stats", "path": '"a-b"'}
            )
            return feeding.values(), feeding.values("b.json")

    assert asyncio.run(main()) == ([7], [4.5])
    assert proxy_for(URL("http://a.exempt.invalid/")) is None


def test_many_web_feeds_share_a_few_connections(tmp_path):
    at_once = [0]

    async def slow(request):
        at_once.append(at_once[-1] + 1)
        await asyncio.sleep(0.01)
        at_once.append(at_once[-1] - 1)
        return web.json_response(1)

    async def main():
        async with mock_server(slow) as url, Feeding(tmp_path) as feeding:
            await feeding.start(*({"name": f"f{number}", "url": url} for number in range(1100)))
            return len(feeding.host.engine.streams), feeding.faults()

    assert asyncio.run(main()) == (1100, {})
    assert max(at_once) <= 32


@pytest.mark.parametrize(("is_native", "sizes"), [(True, [2]), (False, [1, 1])])
def test_a_group_is_split_for_a_host_that_would_refuse_its_key(is_native, sizes):
    host, published = Host(z_streams=False), []
    host.engine.on_publication.append(lambda streams: published.append(len(streams)))
    exchange = client(host.api, host.clock)
    exchange.is_native = lambda: asyncio.sleep(0, is_native)
    asyncio.run(HostSink(exchange, OWNER, host.events).publish({"a.json": 1.0, "b.json": 2.0}))
    assert (published, "difficulty 13" in str(host.events.unreported_faults())) == (sizes, not is_native)


class WeeklyFeed(SampledFeed):
    """A feed that is read once a week, and whose second reading fails."""

    label, every, readings = "a.json", 7 * 86400.0, 0

    async def read(self):
        self.readings += 1
        if self.readings == 2:
            raise ValueError("secret")
        return {self.label: self.readings}


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_weekly_feed_never_lapses_and_a_failure_does_not_cost_it_a_week(is_remote):
    host = Host(clock := VirtualDriver(START), z_streams=False)
    sink = HostSink(client(host.api, clock), OWNER, host.events)
    publisher = Publisher(sink if is_remote else host.engine, clock, [WeeklyFeed()], host.events, host.database)
    jobs = [publisher.job(), replace(host.jobs[0], every=3600)]
    clock.run(
        clock.drive(jobs + [sink.keep_alive_job(publisher.statuses.values(), clock)] * is_remote, START + 15 * 86400)
    )
    assert list(host.engine.streams["a.json"].values) == [1, 3, 4]
    assert list(host.events.unreported_faults()) == [("feed_failed", "unexpected ValueError")]
    status = publisher.statuses["a.json"]
    assert (status.period, status.last_success) == (7 * 86400, pytest.approx(START + 14 * 86400, abs=1))
