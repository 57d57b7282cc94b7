"""A server with `admit` shows nothing to strangers, and our client proves its key."""

import asyncio
import math

import pytest
import requests

from crawler.exchange.interface import Refused
from crawler.exchange.remote.transport import HttpTransport
from crawler.exchange.wire import Request
from crawler.game.names import Horizon
from crawler.runtime.clock import WallClock
from tests.exchange.support import ALICE, BOB, FLAT, OWNER, Host, client, serving

ADMIT = [{"code": OWNER.code, "roles": "publisher"}, ALICE.code]
VALUE = 271828.5
QUERY = "?delay=70&values=1,2"


def reads(key="", **server):
    """Everything that GET requests can get out of a server."""
    host = Host(server={"admit": ADMIT, **server})
    host.ask("PUT", "/live/secret.json", write_key=OWNER.reveal(), value=VALUE)
    host.ask("PUT", f"/repository/{OWNER.reveal()}", url="https://secret.example")
    subjects = ["", "secret.json", "summary::secret.json", OWNER.code]
    targets = [f"/{route}/{subject}{QUERY}" for route in host.api._routes for subject in subjects]
    return {target: asyncio.run(host.api.answer(Request("GET", target, key=key))) for target in targets}


@pytest.mark.parametrize("key", ["", "not a key", BOB.reveal()], ids=["none", "invalid", "not admitted"])
def test_a_stranger_learns_only_the_terms(key):
    replies = reads(key)
    answered = {
        target.split("/")[1] for target, reply in replies.items() if reply.status == 200 and reply.body != b"null"
    }
    assert answered == {"config.json"}
    assert not [reply for reply in replies.values() if b"secret" in reply.body or b"271828" in reply.body]


@pytest.mark.parametrize("way", [{"key": ALICE.reveal()}, {"public_reads": True}], ids=["admitted", "opened"])
def test_an_admitted_key_or_public_reads_shows_the_values(way):
    replies = reads(**way)
    for route in ("live", "lagged", "forecast"):
        assert str(VALUE).encode() in replies[f"/{route}/secret.json{QUERY}"].body


def test_our_client_plays_on_a_private_server_with_no_key_in_a_url_and_no_body_with_get():
    sent, horizon = [], Horizon("a.json", 70)

    class Recording(HttpTransport):
        """A transport that keeps its requests."""

        async def send(self, request, max_bytes):
            sent.append(request)
            return await super().send(request, max_bytes)

    async def play(url):
        transport = Recording(url)
        exchange = client(transport, WallClock())
        try:
            assert list(await exchange.streams()) == ["a.json"]
            assert (await exchange.points("a.json", 2))[1].tolist() == [2, 3]
            await exchange.submit(horizon, FLAT, math.inf)
            assert (await exchange.crowd(horizon, FLAT[[112]])).shares == pytest.approx([0.5], abs=0.01)
            assert ((await exchange.account()).balance, await exchange.active()) == (0, set())
            assert await exchange.leaderboard(3) == {}
            await exchange.cancel(horizon)
            assert await exchange.crowd(horizon, FLAT[[112]]) is None
            with pytest.raises(Refused, match="not admitted"):
                await client(transport, WallClock(), BOB).streams()
        finally:
            await transport.close()

    with serving(server={"admit": ADMIT}) as host:
        for value in (1, 2, 3):
            requests.put(f"{host.url}/live/a.json", {"write_key": OWNER.reveal(), "value": value})
        refusal = requests.get(f"{host.url}/live/a.json")
        assert (refusal.status_code, "server.public_reads" in refusal.text) == (401, True)
        asyncio.run(play(host.url))
    assert not [each for each in sent if ALICE.reveal() in each.target or (each.body and each.method == "GET")]
