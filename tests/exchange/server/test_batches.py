"""The batch routes, with bodies packed here as docs/exchange.md describes them."""

import asyncio
import sqlite3
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.exchange.wire import Request
from crawler.game.names import Horizon
from crawler.runtime.virtual import VirtualDriver
from tests.exchange.support import ALICE, BOB, FLAT, OWNER, Host
from tests.support import START

METHODS = {"points": "POST", "submissions": "PUT"}
ADMIT = [{"code": OWNER.code, "roles": "publisher"}, ALICE.code]


def item(name, number, floats=()):
    return struct.pack(f"<IHH{len(name)}s{len(floats)}d", number, len(name), len(floats), name.encode(), *floats)


def ask(host, route, *items, key=ALICE, run=asyncio.run):
    """The status of the reply, and its results."""
    request = Request(METHODS[route], f"/{route}", b"".join(items), key=key.reveal() if key else "")
    reply = run(host.api.answer(request))
    rest, results = reply.body, []
    while rest and reply.status == 200:
        status, length = struct.unpack("<HI", rest[:6])
        results.append((status, rest[6 : 6 + length]))
        rest = rest[6 + length :]
    return reply.status, results


def stocked(**options):
    host = Host(**options)
    for value in (1.5, 2.5, 3.5):
        host.clock.time += 60
        host.engine.publish(host.engine.open_stream("a.json", OWNER.code), value)
    return host


def held(host):
    pools = host.engine.streams["a.json"].pools
    return {delay: pool.newest[ALICE.code].scenarios.tolist() for delay, pool in pools.items() if pool.newest}


def test_points_are_those_of_lagged():
    host = stocked()
    _, results = ask(host, "points", item("a.json", 2), item("b.json", 2), item("a.json", 0), item("a.json", 99))
    rows = np.array(host.ask("GET", "/lagged/a.json")[1][::-1])
    assert results == [(200, rows[1:].T.tobytes()), (200, b""), (200, b""), (200, rows.T.tobytes())]


@pytest.mark.parametrize(
    ("bad", "hint"),
    [
        (item("b.json", 70, FLAT), b"no such stream"),
        (item("a.json", 71, FLAT), b"delay"),
        (item("a.json", 910, FLAT[:-1]), b"exactly 225"),
        *((item("a.json", 910, [odd, *FLAT[1:]]), b"numbers no larger") for odd in (np.nan, -np.inf, 1e101)),
    ],
    ids=range(6),
)
def test_a_refused_submission_fails_only_itself(bad, hint):
    host = stocked()
    _, results = ask(host, "submissions", item("a.json", 70, FLAT[::-1]), bad, item("a.json", 310, FLAT + 1))
    assert ([status for status, _ in results], hint in results[1][1]) == ([200, 403, 200], True)
    assert held(host) == {70: FLAT.tolist(), 310: (FLAT + 1).tolist()}
    errors, confirms = (host.ask("GET", f"/{log}/{ALICE.reveal()}")[1] for log in ("errors", "confirms"))
    assert (len(errors), hint.decode() in errors[0], len(confirms)) == (1, True, 2)


def test_a_bankrupt_key_is_told_so():
    host = stocked(credit=1)
    host.engine.join(ALICE.code, "Alice").balance = -2
    assert ask(host, "submissions", item("a.json", 70, FLAT))[1] == [(403, b"the key is bankrupt")]


@pytest.mark.parametrize(
    ("server", "key", "reading", "submitting"),
    [
        ({}, None, 200, 401),
        ({"admit": ADMIT}, None, 401, 401),
        ({"admit": ADMIT}, BOB, 403, 403),
        ({"admit": ADMIT}, OWNER, 200, 403),
        ({"admit": ADMIT}, ALICE, 200, 200),
        ({"admit": ADMIT, "public_reads": True}, BOB, 200, 403),
    ],
    ids=range(6),
)
def test_admission_roles_and_privacy_hold(server, key, reading, submitting):
    host = stocked(server=server)
    assert ask(host, "points", item("a.json", 1), key=key)[0] == reading
    assert ask(host, "submissions", item("a.json", 70, FLAT), key=key)[0] == submitting
    assert bool(host.engine.pool(Horizon("a.json", 70)).newest) == (submitting == 200)


@pytest.mark.parametrize("route", METHODS)
def test_each_item_counts_against_the_rate(route):
    host, run = stocked(server={"requests_per_second": 8}), VirtualDriver(START).run
    statuses = [status for status, _ in ask(host, route, *[item("a.json", 70, FLAT)] * 30, run=run)[1]]
    assert statuses == [200] * 9 + [429] * 21
    assert ask(host, route, item("a.json", 70, FLAT), run=run)[0] == 429


def test_the_limit_on_a_keys_submissions_holds_within_a_batch():
    host = stocked(server={"submissions_per_key": 2})
    assert [status for status, _ in ask(host, "submissions", *[item("a.json", 70, FLAT)] * 3)[1]] == [200, 200, 429]


@pytest.mark.parametrize(
    ("route", "items", "status"),
    [
        ("points", [item("a.json", 1)] * 256, 200),
        ("points", [item("a.json", 1)] * 257, 400),
        ("points", [item("a.json", 2**15)] * 2, 200),
        ("points", [item("a.json", 2**15 + 1)] * 2, 413),
        ("submissions", [item("a.json", 70, FLAT)] * 145, 413),
        ("submissions", [item("a.json", 70, FLAT), item("a.json", 310, FLAT)[:-1]], 400),
        ("submissions", [item("a.json", 70, FLAT), b"\0"], 400),
    ],
    ids=range(7),
)
def test_a_body_that_is_cut_or_past_a_limit_is_refused_whole(route, items, status):
    host = stocked()
    assert (ask(host, route, *items)[0], held(host)) == (status, {})


def test_a_batch_is_on_disk_when_it_is_acknowledged(tmp_path):
    host = stocked(folder=tmp_path)
    assert ask(host, "submissions", item("a.json", 70, FLAT), item("a.json", 310, FLAT))[0] == 200
    host.database.close()  # it saves nothing
    assert held(Host(host.clock, tmp_path)) == {70: FLAT.tolist(), 310: FLAT.tolist()}


def test_on_a_full_disk_no_batch_is_acknowledged_and_polls_go_on(monkeypatch):
    def full():
        raise sqlite3.OperationalError("database or disk is full")

    host = stocked()
    monkeypatch.setattr(host.database, "save", full)
    assert [ask(host, "submissions", item("a.json", 70, FLAT))[0] for _ in range(2)] == [503, 503]
    assert ask(host, "points", item("a.json", 1))[0] == 200


ITEMS = st.builds(
    item,
    st.sampled_from(["a.json", "", "70::a.json", "a" * 999]),
    st.sampled_from([0, 1, 70, 2**32 - 1]),
    st.sampled_from([(), FLAT]) | st.floats().map(lambda value: [value] * 225),
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(ITEMS | st.binary(max_size=12), max_size=4), st.integers(0, 20), st.binary(max_size=2))
def test_no_body_crashes_a_batch_route_or_stores_what_is_no_number(parts, at, noise):
    host, body = stocked(rules="classic"), b"".join(parts)
    body = body[:at] + noise + body[at + len(noise) :]
    for route, method in METHODS.items():
        assert asyncio.run(host.api.answer(Request(method, f"/{route}", body, key=ALICE.reveal()))).status < 500
    assert all(len(scenarios) == 225 and np.isfinite(scenarios).all() for scenarios in held(host).values())
