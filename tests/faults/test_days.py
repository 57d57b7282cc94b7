"""A few simulated days, each fault by itself, and proof that the promises can be seen to break."""

import os
import subprocess
import sys

import numpy as np
import pytest

from crawler.exchange.interface import ExchangeError
from crawler.exchange.remote import client, retrying
from crawler.exchange.remote.totals import EarningsTotals
from crawler.game.placement import place
from crawler.play import horizon_state, submitter
from crawler.play.fetching import Fetcher
from crawler.play.ledger import Ledger
from crawler.play.polling import PollScheduler
from crawler.play.positions import Positions
from tests.faults.simulation import network
from tests.faults.simulation.day import Day
from tests.faults.simulation.storms import FAULTS
from tests.support import ROOT


@pytest.mark.parametrize(("seed", "pace"), [(0, 10), (3, 10), (5, 1), (6, 1), (7, 1)])
def test_the_promises_hold_through_a_day(seed, pace):
    day = Day(seed, pace).run()
    assert not day.broken
    assert day.recoveries > 30
    assert sum(earned.settlements for earned in day.market.earnings.values()) > 50
    assert (day.network.shared > 20) == day.market.batches


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_alone(fault):
    assert not Day(1, pace=1, only=[fault]).run().broken


@pytest.mark.parametrize("fault", [*network.FAULTS, "refusal"])
def test_each_fault_on_the_wire_without_batches(fault):
    assert not Day(2, pace=1, only=[fault]).run().broken


def test_a_seed_replays_in_another_process():
    script = "from tests.faults.simulation.day import Day; print(Day(4, 1).run().fingerprint)"
    other = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": "7"})
    assert int(other) == Day(4, 1).run().fingerprint


def counting_twice(reconcile):
    def planted(ledger, account, now):
        doubled = {horizon: earned.plus(earned) for horizon, earned in account.earnings.items()}
        return reconcile(ledger, type(account)(account.balance, account.bankruptcy, doubled), now)

    return planted


async def nothing(*arguments):
    pass


def failing(catch_up):
    async def planted(fetcher, stream):
        try:
            return await catch_up(fetcher, stream)
        except ExchangeError:
            raise ZeroDivisionError from None

    return planted


@pytest.mark.parametrize(
    ("owner", "name", "planted", "faults", "breach"),
    [
        (submitter, "place", lambda *arguments: np.append(place(*arguments)[1:], np.nan), ["gap"], "malformed"),
        (Ledger, "reconcile", counting_twice(Ledger.reconcile), ["gap"], "ledger differs"),
        (EarningsTotals, "carry_over", lambda totals: None, ["back_empty"], "ledger differs"),
        (client.HttpExchange, "cancel", nothing, ["withdrawal"], "still playing"),
        (Positions, "leave", lambda *arguments: None, ["exclusion"], "still playing"),
        (PollScheduler, "record_miss", lambda poller, now: now + 9999, ["gap"], "not served"),
        (horizon_state, "REFUSAL_COOLDOWN_SECONDS", 0, ["refusal", "gap"], "refusal retried"),
        (retrying, "without_keys", str, ["500"], "key leaked"),
        (Fetcher, "catch_up", failing(Fetcher.catch_up), ["outage"], "unforeseen"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_planted_bug_is_caught(monkeypatch, owner, name, planted, faults, breach):
    monkeypatch.setattr(owner, name, planted)
    assert any(line.startswith(breach) for line in Day(1, pace=1, only=faults).run().broken)


def test_a_malformed_submission_is_caught_without_batches_too(monkeypatch):
    monkeypatch.setattr(client.messages, "trimmed", lambda scenarios, rules: np.append(scenarios[1:], np.nan))
    assert any(line.startswith("malformed") for line in Day(2, pace=1, only=["gap"]).run().broken)


def test_a_failing_plugin_is_logged_once_while_its_stream_goes_on():
    day = Day(1, pace=1, only=["plugin hangs"]).run()
    (logged,) = (entry for entry in day.logs if entry["event"] == "plugin_failed" and entry["log_level"] == "warning")
    assert (logged["count"], "no answer" in logged["reason"], day.broken) == (1, True, [])
