"""The daemon against the original back end, on fakeredis and a virtual clock."""

import json
import time

import numpy as np
import pytest

from crawler.exchange.server.call import ApiCall
from crawler.exchange.wire import Response
from crawler.game.names import Horizon
from crawler.play.context import Plan
from crawler.play.crawler import Crawler
from crawler.play.settings import BankrollSettings
from crawler.runtime.database import Database
from crawler.runtime.jobs import Job
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.virtual import VirtualDriver
from crawler.runtime.workers import InlineWorkers
from tests.exchange.support import KEYS, OFFICIAL_SETTINGS, RICH, client
from tests.support import START

rediz = pytest.importorskip("rediz")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::RuntimeWarning")

CONFIG = OFFICIAL_SETTINGS | {"delays": [70, 310]}
SPONSOR, KEY = KEYS[-2].reveal(), RICH.reveal()


class RedizTransport:
    """A transport whose routes call the original back end's methods."""

    def __init__(self):
        self.back = back = rediz.Rediz(**CONFIG, windows=[0.01, 0.1])
        back.client.flushall()
        self._routes = {
            "GET config.json": lambda call: CONFIG,
            "GET budgets": lambda call: back.get_budgets(),
            "GET sponsors": lambda call: back.get_sponsors(),
            "GET lagged": lambda call: back.get_lagged(call.subject, count=call.integer("count")),
            "GET cdf": lambda call: back.get_cdf(call.subject, call.integer("delay"), call.numbers("values").tolist()),
            "GET balance": lambda call: back.get_balance(call.subject),
            "GET performance": lambda call: back.get_performance(call.subject),
            "GET transactions": lambda call: back.get_transactions(write_key=call.subject),
            "GET active": lambda call: back.get_active(call.subject),
            "GET errors": lambda call: back.get_errors(call.subject),
            "PUT submit": lambda call: back.set_scenarios(
                call.subject, call.numbers("values").tolist(), call.integer("delay"), call.text("write_key")
            ),
            "DELETE submit": lambda call: back.cancel(call.subject, call.text("write_key"), call.integer("delay")),
        }

    async def send(self, request, max_bytes):
        call = ApiCall(request)
        return Response(200, json.dumps(self._routes[f"{request.method} {call.route}"](call)).encode())


def test_the_daemon_plays_keeps_a_true_ledger_and_really_leaves(monkeypatch):
    driver, events, database, rng = VirtualDriver(START), LogAggregator(), Database(None), np.random.default_rng(0)
    monkeypatch.setattr(time, "time", driver.now)
    # The key's true credit of 16 is too little for the bankroll to stake the longer delay.
    monkeypatch.setattr("crawler.exchange.remote.client.bankruptcy_level", lambda difficulty: -256)
    np.random.seed(0)
    with np.printoptions(legacy="1.25"):
        back = (shim := RedizTransport()).back
        paid = {}

        async def publish():
            back.set("die.json", int(rng.integers(1, 7)), SPONSOR, budget=1)
            paid.update(back.get_transactions(write_key=KEY))

        async def sweep():
            back.admin_cancellations()
            if back.client.keys(f"{back._PROMISES}{int(driver.now())}"):
                back.admin_promises()

        exchange = client(shim, driver, RICH, database)
        plan = Plan(bankroll=BankrollSettings(policy="everything"))
        crawler = Crawler(plan, driver, rng, exchange, database, InlineWorkers(), events)
        jobs = [Job("publish", publish, 23), Job("sweep", sweep, 1), *crawler.jobs()]

        async def play(seconds):
            await driver.drive(jobs, driver.now() + seconds)
            await crawler.stop()
            await crawler.sync_rewards()

        driver.run(play(500))
        assert set(back.get_active(KEY)) == {"70::die.json", "310::die.json"}
        assert driver.run(exchange.crowd(Horizon("die.json", 70), np.arange(1.0, 7))).players == 2
        back.delete_performance(KEY)
        driver.run(play(100))
        crawler.discovery.withdraw(("70::*",))
        driver.run(play(300))
        assert back.get_active(KEY) == ["310::die.json"]

    assert not events.faults
    for horizon, record in crawler.context.ledger.entries.items():
        amounts = [float(each["amount"]) for each in paid.values() if int(each["delay"]) == horizon.delay]
        assert len(amounts) == record.settlements > 10
        assert (record.total, record.subsidy) == pytest.approx((sum(amounts), 0.04 * len(amounts)))
    assert crawler.context.ledger.totals().total == pytest.approx(back.get_balance(KEY))
