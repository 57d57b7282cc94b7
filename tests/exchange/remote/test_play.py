"""The whole daemon through the client: against our own routes, and against them posing as a foreign host."""

import asyncio
import json

import numpy as np
import pytest
from structlog.testing import capture_logs

from crawler.exchange.batch_format import read_items
from crawler.exchange.feeds.replay import Replay
from crawler.exchange.wire import Request, Response
from crawler.play.context import Plan
from crawler.play.crawler import Crawler
from crawler.play.settings import BankrollSettings
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.virtual import VirtualDriver
from crawler.runtime.workers import InlineWorkers
from tests.exchange.support import OFFICIAL_SETTINGS, RICH, Host, client
from tests.support import START, make_recording


class Game:
    """Streams that tick together, so that with more than five a tick has more transactions than are kept."""

    def __init__(self, folder, streams, foreign, monkeypatch, **exchange):
        monkeypatch.setattr("crawler.exchange.remote.client.bankruptcy_level", lambda difficulty: -1e6)
        self.driver, self.folder, self.foreign, self.requests = VirtualDriver(START), folder, foreign, []
        rng = np.random.default_rng(0)
        self.recordings = [
            make_recording(f"s{n}.json", rng.poisson(4, 150), start=START - 3003) for n in range(streams)
        ]
        self.settings = {
            "rules": "classic",
            "rivals": ["baseline"],
            "z_streams": False,
            "delays": [70, 130, 190],
        } | exchange
        self.open_host(seed=0)
        self.start()

    def open_host(self, seed):
        self.host = Host(self.driver, seed=seed, **self.settings)
        self.replay = Replay(self.host.engine, self.recordings).job(every=0)

    def start(self):
        self.database, self.events = Database(self.folder), LogAggregator()
        exchange = client(self, self.driver, RICH, self.database, requests_per_second=500)
        plan = Plan(bankroll=BankrollSettings(policy="everything"))
        rng = np.random.default_rng(0)
        self.crawler = Crawler(plan, self.driver, rng, exchange, self.database, InlineWorkers(), self.events)

    async def send(self, request, max_bytes):
        route = request.target.split("/")[1]
        self.requests += [route] * (len(read_items(request.body)) if route == "points" else 1)
        if self.foreign and request.target == "/config.json":
            return Response(200, json.dumps(OFFICIAL_SETTINGS | {"delays": self.settings["delays"]}).encode())
        return await self.host.api.send(request, max_bytes)

    def run(self, seconds):
        async def play():
            await self.driver.drive([self.replay, *self.crawler.jobs()], self.driver.now() + seconds)
            await self.crawler.stop()
            await asyncio.sleep(0.01)
            await self.crawler.sync_rewards()

        self.driver.run(play())
        assert not self.events.faults

    def switch_off(self, seconds):
        self.database.save()
        self.database.close()
        self.driver.run(self.driver.drive([self.replay], self.driver.now() + seconds))

    def reset_performance(self):
        self.driver.run(self.host.api.answer(Request("DELETE", f"/performance/{RICH.reveal()}")))

    def earnings(self):
        """The ledger's and the exchange's total, subsidy and settlements for each horizon."""
        truth, records = self.host.engine.players[RICH.code].earnings, self.crawler.context.ledger.entries
        assert len(truth) >= len(self.recordings) * 3
        ours = [(records[each].total, records[each].subsidy, records[each].settlements) for each in truth]
        return np.array(ours), np.array(list(truth.values()))


def test_on_a_native_host_the_ledger_is_exact_and_polling_is_thrifty(tmp_path, monkeypatch):
    game = Game(tmp_path, 10, False, monkeypatch)
    game.run(600)
    game.reset_performance()
    game.switch_off(300)
    game.start()
    game.run(600)
    np.testing.assert_array_equal(*game.earnings())
    assert 10 * 20 <= game.requests.count("points") < 1.5 * 10 * 20


def test_totals_go_on_when_the_exchange_comes_back_empty(tmp_path, monkeypatch):
    for foreign in (False, True):
        game = Game(tmp_path / str(foreign), 2, foreign, monkeypatch)
        game.run(600)
        before = game.earnings()[1].sum(axis=0)
        game.switch_off(1)
        game.open_host(seed=1)
        game.start()
        game.run(600)
        ours, truth = game.earnings()
        assert ours.sum(axis=0) == pytest.approx(before + truth.sum(axis=0))


@pytest.mark.parametrize("streams", [2, 12])
def test_on_a_foreign_host_rewards_are_right_through_a_reset_and_a_restart(tmp_path, monkeypatch, streams):
    game = Game(tmp_path, streams, True, monkeypatch)
    game.run(600)
    game.reset_performance()
    game.run(300)
    game.switch_off(600)
    game.start()
    game.run(300)
    assert "account" not in game.requests
    ours, truth = game.earnings()
    np.testing.assert_allclose(ours, truth, atol=1e-9)


@pytest.mark.parametrize(("streams", "off"), [(2, 60), (12, 300)])
def test_a_reset_while_the_crawler_is_off_loses_no_pay(tmp_path, monkeypatch, streams, off):
    game = Game(tmp_path, streams, True, monkeypatch)
    game.run(1200)
    game.switch_off(off)
    game.reset_performance()
    game.driver.run(game.driver.drive([game.replay], game.driver.now() + off))
    game.start()
    game.run(200)
    ours, truth = game.earnings()
    assert ours.sum(axis=0) == pytest.approx(truth.sum(axis=0))
    if streams == 2:
        np.testing.assert_allclose(ours, truth, atol=1e-9)


def test_a_transfer_is_not_taken_for_a_reset(tmp_path, monkeypatch):
    game = Game(tmp_path, 12, True, monkeypatch)
    game.run(900)
    game.host.engine.players[RICH.code].balance -= 30
    game.run(200)
    np.testing.assert_allclose(*game.earnings(), atol=1e-9)


def test_a_player_logs_the_surprises_in_the_z1_streams_that_it_follows(tmp_path, monkeypatch):
    game = Game(tmp_path, 1, False, monkeypatch, z_streams=True, rules="nearest", surprise_threshold=99)
    game.recordings[0].values[60] = 500
    with capture_logs() as logs:
        game.run(900)
    (surprise,) = (entry for entry in logs if entry["event"] == "surprise" and entry["z"] > 5)
    assert (surprise["stream"], surprise["delay"]) == ("s0.json", 70)


def test_a_slow_host_that_settles_between_the_requests_still_gives_a_true_ledger(tmp_path, monkeypatch):
    class Busy(Game):
        """A game whose requests are slow enough for the exchange to settle between them."""

        async def send(self, request, max_bytes):
            await asyncio.sleep(self.latency)
            return await super().send(request, max_bytes)

    game = Busy(tmp_path, 0, True, monkeypatch)
    game.latency, rng = 0.4, np.random.default_rng(0)
    game.recordings = [make_recording(f"s{n}.json", rng.poisson(4, 200), 11 + n / 7, START - 500) for n in range(16)]
    game.open_host(seed=0)
    game.run(400)
    game.reset_performance()
    game.run(200)
    game.latency = 0
    game.run(20)
    ours, truth = game.earnings()
    assert (np.abs(ours - truth).max(axis=0) <= [1e-9, 0.081, 2]).all()
