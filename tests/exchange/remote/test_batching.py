"""The client gathers calls into batches, and each still has its own result, retries and deadline."""

import asyncio
import json
import math
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.exchange.batch_format import read_items
from crawler.exchange.interface import ExchangeError, Refused
from crawler.exchange.remote.messages import read_packed_points, read_points
from crawler.exchange.wire import Response
from crawler.game.names import Horizon
from crawler.runtime.virtual import VirtualDriver
from tests.exchange.support import ALICE, FLAT, Host, client
from tests.support import START

fuzz = settings(derandomize=True, max_examples=150, deadline=None, database=None)


class Link:
    """A client, a host with streams 0.json and up, and a transport whose next batches get the `scripted` replies."""

    def __init__(self, streams, *scripted, announces=1, **options):
        self.driver, self.sent, self.scripted, self._announces = VirtualDriver(START), [], list(scripted), announces
        self.host, self.names = Host(self.driver, **options), [f"{number}.json" for number in range(streams)]
        for number, name in enumerate(self.names):
            self.host.engine.publish(self.host.engine.open_stream(name, "sponsor"), number)
        self.exchange = client(self, self.driver)
        self.driver.run(self.exchange.terms())

    async def send(self, request, max_bytes):
        route = request.target.split("/")[1]
        if route == "config.json":
            config = json.loads((await self.host.api.answer(request)).body)
            config["forecast_crawler"]["batches"] = self._announces
            return Response(200, json.dumps(config).encode())
        is_batch = route in ("points", "submissions")
        self.sent.append((route, len(read_items(request.body))) if is_batch else route)
        if is_batch and self.scripted:
            return self.scripted.pop(0) or await asyncio.sleep(1e6)
        return await self.host.api.send(request, max_bytes)

    def together(self, calls):
        async def gathered():
            return await asyncio.gather(*calls, return_exceptions=True)

        return self.driver.run(gathered())

    def submit(self, name, scenarios=FLAT, fresh_for=60):
        return self.exchange.submit(Horizon(name, 70), scenarios, self.driver.now() + fresh_for)

    def playing(self):
        return [name for name in self.names if self.host.engine.pool(Horizon(name, 70)).newest]


def test_calls_share_as_few_requests_as_the_limits_allow_and_each_gets_its_own_result():
    link = Link(300)
    points = link.together(link.exchange.points(name, 3) for name in link.names)
    assert [values.tolist() for _, values in points] == [[number] for number in range(300)]
    link.together(link.exchange.points(name, 2**14) for name in link.names[:5])
    assert link.together(link.submit(name, FLAT + at) for at, name in enumerate(link.names)) == [None] * 300
    assert [count for _, count in link.sent] == [256, 44, 4, 1, 144, 144, 12]
    for at, name in enumerate(link.names):
        assert link.host.engine.pool(Horizon(name, 70)).newest[ALICE.code].scenarios.tolist() == (FLAT + at).tolist()


def test_a_lone_call_waits_for_nothing_and_a_long_history_goes_alone():
    link = Link(1)
    link.together([link.exchange.points("0.json", 3), link.exchange.points("0.json", 2**16 + 1)])
    assert (link.driver.now(), link.sent) == (START, ["lagged", ("points", 1)])


def test_a_refused_item_fails_only_itself_and_is_not_retried():
    link = Link(2)
    first, refused, last = link.together(map(link.submit, ["0.json", "gone.json", "1.json"]))
    assert (first, last, type(refused), str(refused)) == (None, None, Refused, "HTTP 403: there is no such stream")
    assert link.sent == [("submissions", 3)]


@pytest.mark.parametrize("fault", [None, Response(503, b""), Response(200, b"true"), Response(200, b"")], ids=range(4))
def test_after_a_failed_batch_each_item_is_retried_until_its_own_forecast_is_stale(fault):
    link = Link(2, fault)
    stale, fresh = link.together([link.submit("0.json", fresh_for=0.1), link.submit("1.json")])
    assert (type(stale), fresh, link.playing()) == (ExchangeError, None, ["1.json"])


def test_only_the_item_that_failed_is_sent_again():
    link = Link(2, Response(200, struct.pack("<HIHI", 200, 0, 429, 0)))
    assert link.together(map(link.submit, link.names)) == [None, None]
    assert (link.sent, link.playing()) == ([("submissions", 2), ("submissions", 1)], ["1.json"])


def test_a_call_that_is_cancelled_takes_no_other_with_it():
    async def main():
        calls = [asyncio.create_task(link.submit(name)) for name in link.names]
        await asyncio.sleep(0)
        calls[0].cancel()
        await asyncio.sleep(0.0005)
        calls[1].cancel()
        await calls[2]

    link = Link(3)
    link.driver.run(main())
    assert link.playing()[-1] == "2.json"


def test_the_client_stays_within_the_hosts_rate():
    link = Link(100, server={"requests_per_second": 20})
    assert link.together(map(link.submit, link.names)) == [None] * 100
    assert sum(count for _, count in link.sent) == 100
    assert link.driver.now() - START == pytest.approx(100 / 18 - 1, abs=0.2)


@pytest.mark.parametrize("announces", [None, 2])
def test_a_host_that_announces_no_batches_or_another_version_gets_none(announces):
    link = Link(1, announces=announces)
    link.together([link.exchange.points("0.json", 3), link.submit("0.json")])
    assert (link.sent, link.playing()) == (["lagged", "submit"], ["0.json"])


@pytest.mark.parametrize("status", [404, 405, 413])
def test_a_refused_batch_route_costs_no_horizon_and_is_tried_again_with_the_terms(status):
    link = Link(2, Response(status, b""))
    assert link.together(map(link.submit, link.names)) == [None, None]
    for call in (link.exchange.points("0.json", 3), link.exchange.terms(), link.exchange.points("0.json", 3)):
        link.driver.run(call)
    assert (link.sent, link.playing()) == (
        [("submissions", 2), "submit", "submit", "lagged", ("points", 1)],
        link.names,
    )


@fuzz
@given(st.lists(st.tuples(st.sampled_from([0, 1, 30, 99, 1e9, math.nan, math.inf, -math.inf]), st.floats())))
def test_points_read_the_same_by_either_route(rows):
    packed = np.array(rows).reshape(-1, 2).T.tobytes()
    np.testing.assert_equal(read_packed_points(packed), read_points(rows[::-1], len(rows)))


DATA = st.binary(max_size=70) | st.lists(st.floats(), max_size=8).map(lambda floats: np.array(floats).tobytes())
RESULTS = st.builds(
    lambda status, data, off: struct.pack("<HI", status, (len(data) + off) % 2**32) + data,
    st.sampled_from([200, 200, 200, 0, 302, 403, 404, 429, 65535]),
    DATA | st.just(f"\n{ALICE.reveal()}".encode()),
    st.sampled_from([0, 0, 0, 0, 1, -1]),
)


@fuzz
@given(st.lists(RESULTS | st.binary(max_size=8), min_size=1, max_size=2).map(b"".join))
def test_no_reply_gives_more_than_an_exchange_error(body):
    link = Link(1, *[Response(200, body)] * 8)
    for result in link.together([link.exchange.points("0.json", 3), link.submit("0.json")]):
        if isinstance(result, tuple):
            times, values = result
            assert len(times) == len(values) <= 3
            assert np.isfinite(times).all()
            assert times.tolist() == sorted(times)
        elif result is not None:
            assert isinstance(result, ExchangeError)
            assert str(result).isprintable()
            assert ALICE.reveal() not in str(result)
