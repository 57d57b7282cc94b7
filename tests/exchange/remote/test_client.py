import asyncio
import json
from email.utils import formatdate
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st
from microprediction import MicroWriter
from structlog.testing import capture_logs

from crawler.exchange.interface import ExchangeError, Refused
from crawler.exchange.remote.messages import comma_joined, read_points, trimmed
from crawler.exchange.remote.sink import HttpSink
from crawler.exchange.remote.transport import HttpTransport
from crawler.exchange.settings import ExchangeSettings
from crawler.exchange.wire import Response
from crawler.game.names import Horizon
from crawler.game.settlement import classic_noise_scale
from crawler.runtime.clock import WallClock
from crawler.runtime.virtual import VirtualDriver
from tests.exchange.support import ALICE, FLAT, OFFICIAL_SETTINGS, client
from tests.support import START

DIE = Horizon("die.json", 70)
KEY = ALICE.reveal()
EMPTY = {"config.json": OFFICIAL_SETTINGS, "submit": True, "live": True, "copula": [1], "balance": 0}
EMPTY |= {"lagged": [], "active": [], "transactions": [], "errors": []}


def over_a_socket(handler, use, **settings):
    """Run `use(exchange, url)` against a server of the test's own."""

    async def main():
        runner = web.ServerRunner(web.Server(handler), shutdown_timeout=0.01)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        transport = HttpTransport(url := f"http://127.0.0.1:{runner.addresses[0][1]}")
        try:
            return await use(client(transport, WallClock(), requests_per_second=1000, **settings), url)
        finally:
            await transport.close()
            await runner.cleanup()

    return asyncio.run(main())


def test_its_requests_are_those_of_the_official_client():
    seen, ports = [], []

    def fields(text):
        numeric = ("values", "value")
        return {name: [*map(float, value.split(","))] if name in numeric else value for name, value in parse_qsl(text)}

    async def record(request):
        body = await request.text()
        kind = request.content_type if body else None
        path = urlsplit(request.raw_path).path
        seen.append(
            json.dumps([request.method, path, fields(request.query_string), kind, fields(body)], sort_keys=True)
        )
        ports.append(request.transport.get_extra_info("peername"))
        return web.json_response(EMPTY.get(request.path.split("/")[1], {}))

    scenarios = (np.arange(225) - 9) / 8

    def official(url):
        writer = MicroWriter(KEY, url, **OFFICIAL_SETTINGS)
        writer.get_budgets(), writer.get_sponsors(), writer.get_lagged("z1~a:b~70.json", 30), writer.get_active()
        (
            writer.submit("die.json", scenarios, 70),
            writer.cancel("die.json", 70),
            writer.get_cdf("die.json", 70, [1, 1e30]),
        )
        writer.get_balance(), writer.get_performance(), writer.get_transactions()
        writer.set("a.json", 1.5, with_percentiles=True), writer.cset(["a.json", "b.json"], [1, 2])

    async def both(exchange, url):
        await exchange.terms()
        seen.clear()
        await exchange.streams(), await exchange.points("z1~a:b~70.json", 30), await exchange.active()
        await exchange.submit(DIE, scenarios, np.inf), await exchange.cancel(DIE)
        await exchange.crowd(DIE, np.array([1, 1e30])), await exchange.account()
        sink = HttpSink(exchange.http, ALICE)
        await sink.publish({"a.json": 1.5}), await sink.publish({"b.json": 2, "a.json": 1})
        ours, connections = set(seen), len(set(ports))
        seen.clear()
        await asyncio.to_thread(official, url)
        return ours, connections

    ours, connections = over_a_socket(record, both)
    assert (ours, len(ours), connections) == (set(seen), 12, 1)


@pytest.mark.parametrize("fault", ["hang", "drip", "reset", "cut", "huge", "redirect"])
def test_a_broken_reply_over_a_socket_is_an_error_without_the_key(fault, monkeypatch):
    monkeypatch.setattr("crawler.exchange.remote.retrying.FIRST_BACKOFF", 0.001)
    paths = set()

    async def misbehave(request):
        if request.path == "/config.json":
            return web.json_response(OFFICIAL_SETTINGS)
        paths.add(request.path)
        if fault == "redirect":
            return web.Response(status=307, headers={"Location": "/elsewhere"})
        if fault == "huge":
            return web.Response(body=b"[" + b" " * 2**21 + b"]")
        if fault in ("drip", "cut"):
            request.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n[")
        while fault in ("hang", "drip") and request.transport:
            await asyncio.sleep(0.01)
            if fault == "drip" and request.transport:
                request.transport.write(b" ")
        if request.transport:
            request.transport.abort()
        return web.Response()

    async def use(exchange, url):
        with pytest.raises(ExchangeError) as raised:
            await exchange.points(KEY, 3)
        return raised.value

    error = over_a_socket(misbehave, use, timeout=0.1)
    assert (isinstance(error, Refused), KEY in repr(error), error.__cause__, len(paths)) == (False, False, None, 1)


def test_a_value_whose_reply_is_lost_is_not_published_again():
    received = []

    async def hang_up(request):
        if request.method == "GET":
            return web.json_response(OFFICIAL_SETTINGS)
        received.append(await request.text())
        request.transport.close()
        return web.Response()

    async def publish(exchange, url):
        await exchange.terms()  # a connection that has been used is the kind that aiohttp retries on
        await HttpSink(exchange.http, ALICE).publish({"a.json": 1})

    with pytest.raises(ExchangeError):
        over_a_socket(hang_up, publish)
    assert len(received) == 1


class ScriptedTransport:
    """A transport that gives these replies in turn, and then the last for ever."""

    def __init__(self, *replies, config=OFFICIAL_SETTINGS, **settings):
        self.driver, self.times, self._replies, self._config = VirtualDriver(START), [], list(replies), config
        self.exchange = client(self, self.driver, **settings)

    async def send(self, request, max_bytes):
        if request.target == "/config.json":
            return Response(200, json.dumps(self._config).encode()) if self._config else Response(404, b"")
        self.times.append(self.driver.now() - START)
        reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        if isinstance(reply, Exception):
            raise reply
        return reply or await asyncio.sleep(1e6)

    def submit(self, fresh_for=60):
        self.driver.run(self.exchange.submit(DIE, FLAT, self.driver.now() + fresh_for))


TRUE = Response(200, b"true")
PASSING = [
    None,
    ConnectionResetError(),
    Response(500, b'{"message": "Internal Server Error"}'),
    Response(504, b"<html>Gateway Time-out</html>"),
    Response(429, b"", {"Retry-After": "soon"}),
    *(Response(200, body) for body in (b"tr", b"null", b"\xff", b"[" * 100_000, b"{}")),
]


@pytest.mark.parametrize("fault", PASSING, ids=range(len(PASSING)))
def test_a_passing_fault_is_retried_after_a_growing_jittered_wait(fault):
    script = ScriptedTransport(fault, fault, TRUE)
    script.submit()
    first, second = np.diff(script.times) - (10 if fault is None else 0)
    assert 0.25 < first < 0.5 < second < 1
    assert second != pytest.approx(2 * first)


def test_retries_stop_once_the_forecast_is_stale():
    script = ScriptedTransport(Response(500, b""))
    with pytest.raises(ExchangeError, match="500"):
        script.submit(fresh_for=0.6)
    assert len(script.times) == 2


@pytest.mark.parametrize("header", ["20", formatdate(START + 20, usegmt=True)])
def test_retry_after_holds_back_every_request(header):
    script = ScriptedTransport(Response(429, b"", {"Retry-After": header}), TRUE)
    for _ in range(2):
        with pytest.raises(ExchangeError):
            script.submit(fresh_for=5)
    script.submit()
    assert script.times == [0, pytest.approx(20)]


def test_the_rate_is_capped():
    script = ScriptedTransport(Response(200, b"[]"), requests_per_second=10)

    async def many():
        await script.exchange.terms()
        await asyncio.gather(*(script.exchange.points("a.json", 2) for _ in range(60)))

    script.driver.run(many())
    assert script.times[-1] == pytest.approx(5, abs=0.15)


def test_a_refusal_is_not_retried_and_gives_its_reason_without_the_key():
    script = ScriptedTransport(Response(403, json.dumps({"message": f"{KEY} is banned\n"}).encode()))
    with pytest.raises(Refused, match=r"403: <hidden> is banned$"):
        script.submit()
    assert len(script.times) == 1
    with pytest.raises(Refused, match="bankruptcy"):
        ScriptedTransport(
            Response(200, b"false"), Response(200, json.dumps(['{"reason": "bankruptcy"}']).encode())
        ).submit()


@pytest.mark.parametrize(
    ("config", "settings", "rules"),
    [
        (OFFICIAL_SETTINGS, {}, "classic"),
        (None, {}, "classic"),
        (OFFICIAL_SETTINGS, {"rules": "nearest"}, "nearest"),
        (OFFICIAL_SETTINGS | {"rules": "nearest"}, {"rules": "classic"}, "nearest"),
    ],
)
def test_the_rules_are_the_hosts_or_else_the_files_or_else_classic(config, settings, rules):
    script = ScriptedTransport(config=config, **settings)
    with capture_logs() as logs:
        assert script.driver.run(script.exchange.terms()).rules == rules
    assert "crawler key --difficulty" in next(entry for entry in logs if entry["event"] == "weak_key")["note"]


def test_a_key_is_not_sent_in_the_clear_unless_allowed():
    for url in ("http://exchange.example", "http://127.0.0.1.example", "http://192.0.2.1:80"):
        with pytest.raises(ValueError, match="unencrypted"):
            ExchangeSettings(url=url)
        assert ExchangeSettings(url=f"{url}/", allow_plain_http=True).url == url
    for url in ("https://exchange.example", "http://localhost:1", "http://[::1]:1"):
        assert ExchangeSettings(url=url).url == url


def test_points_come_oldest_first_with_nan_for_what_is_no_number():
    times, values = read_points([[4, "2.5"], [2, [1]], [3, None], ["x", 1], [1, "text"], [0, 0]], 5)
    np.testing.assert_equal([times, values], [[1, 2, 3, 4], [np.nan, np.nan, np.nan, 2.5]])


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.integers(0, 999),
    st.integers(-14, 18),
    st.sampled_from([0, 1, -1e3, 1e7]),
    st.sampled_from(["nearest", "classic"]),
)
def test_what_is_sent_keeps_atoms_and_moves_nothing_by_as_much_as_the_noise(seed, power, level, rules):
    rng = np.random.default_rng(seed)
    scenarios = 10.0**power * (level + rng.standard_normal(225))
    scenarios[:20] = atom = scenarios[0]
    scenarios.sort()
    text = comma_joined(trimmed(scenarios, rules))
    sent = np.array(dict(parse_qsl(f"v={text.decode()}"))["v"].split(","), float)
    noise = classic_noise_scale(scenarios) if rules == "classic" else 1e-9 * (abs(scenarios[112]) + scenarios.std())
    assert (sent == atom).sum() >= 20
    assert np.abs(sent - scenarios).max() <= noise / (100 if rules == "classic" else 4)


def test_ticks_and_counts_are_sent_exactly_and_briefly():
    ticks = np.arange(138600, 138825) / 1e5
    assert comma_joined(trimmed(ticks, "nearest")).decode() == ",".join(map(repr, ticks.tolist()))
    assert comma_joined(trimmed(np.array([10.0, 0, 0, 3]), "nearest")) == b"0,0,3,10"
    assert len(comma_joined(trimmed(np.random.default_rng(0).normal(50, 3, 225), "nearest"))) <= 225 * 12
