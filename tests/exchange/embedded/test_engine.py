import asyncio

import numpy as np
import pytest
from structlog.testing import capture_logs

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.interface import Refused
from crawler.exchange.settings import ExchangeSettings
from crawler.game.names import Horizon
from tests.exchange.support import Host
from tests.support import START, HandClock

HORIZON = Horizon("s.json", 70)


class TwoPlayers:
    """Two players, `a` and `b`, on one stream."""

    def __init__(self, **settings):
        self.clock = HandClock()
        self.engine = Engine(ExchangeSettings(**settings), self.clock, np.random.default_rng(0))
        self.stream = self.engine.open_stream("s.json", "owner", budget=2)
        self.a, self.b = self.engine.join("a", "A"), self.engine.join("b", "B")

    def bet(self, at, **values):
        self.clock.time = START + at
        for code, value in values.items():
            self.engine.submit(code, HORIZON, np.full(225, float(value)))

    def arrive(self, at, value):
        """What `a` is paid."""
        self.clock.time, before = START + at, self.a.balance
        self.engine.publish(self.stream, value)
        return self.a.balance - before


def test_a_submission_waits_out_its_delay_then_plays_until_replaced():
    table = TwoPlayers()
    table.bet(0.9, a=1, b=2)
    assert [table.arrive(69.9, 1), table.arrive(70, 1), table.arrive(500, 1)] == [0, 2, 2]
    table.bet(500, a=9)
    assert [table.arrive(569, 1), table.arrive(570, 1)] == [2, -2]
    assert table.a.earnings[HORIZON] == (4, 0, 4)
    assert [(player.name, total) for player, total in table.engine.leaderboard("s.json", 70)] == [("A", 4), ("B", -4)]


def test_a_cancellation_takes_the_delay_and_outlasts_queued_submissions():
    table = TwoPlayers()
    table.bet(0, a=1, b=2)
    table.bet(60, a=1)
    assert table.engine.cancel("a", HORIZON)
    assert not table.engine.cancel("a", HORIZON)
    assert [table.arrive(129, 1), table.arrive(130, 1), table.arrive(999, 1)] == [2, 0, 0]


def test_classic_looks_only_upwards_and_pays_a_subsidy():
    table = TwoPlayers(rules="classic")
    table.bet(0, a=0.9999, b=1.049)
    assert table.arrive(70, 1) == pytest.approx(2 * (-1 + 0.04))
    assert table.arrive(71, 5) == pytest.approx(2 * 0.04)
    assert table.a.earnings[HORIZON].subsidy == pytest.approx(0.16)


def test_a_bankrupt_player_is_taken_out_and_refused():
    table = TwoPlayers(credit=3)
    table.bet(0, a=9, b=1)
    table.arrive(70, 1)
    table.bet(70, a=9)
    table.arrive(71, 1)
    with pytest.raises(Refused, match="bankrupt"):
        table.bet(72, a=1)
    asyncio.run(table.engine.sweep())
    assert table.arrive(200, 1) == 0


@pytest.mark.parametrize(
    ("horizon", "scenarios", "cause"),
    [
        (HORIZON, np.zeros(224), "225"),
        (HORIZON, np.append(np.zeros(224), np.nan), "numbers"),
        (HORIZON, np.append(np.zeros(224), -np.inf), "numbers"),
        (Horizon("s.json", 55), np.zeros(225), "delay"),
        (Horizon("t.json", 70), np.zeros(225), "no such stream"),
    ],
)
def test_a_bad_submission_is_refused_with_its_cause(horizon, scenarios, cause):
    with pytest.raises(Refused, match=cause):
        TwoPlayers().engine.submit("a", horizon, scenarios)


def test_only_the_owner_has_the_stream():
    with pytest.raises(Refused, match="another key"):
        TwoPlayers().engine.open_stream("s.json", "a")


def test_a_stream_without_values_lapses():
    table = TwoPlayers(lifetime_hours=1)
    for at, listed in ((3000, True), (3700, False)):
        table.clock.time = START + at
        asyncio.run(table.engine.sweep())
        assert ("s.json" in table.engine.streams) == listed


def test_a_stream_that_comes_in_weekly_bursts_does_not_lapse_between_them():
    table = TwoPlayers()
    engine, clock = table.engine, table.engine.clock
    stream = engine.open_stream("bursts.json", "owner")
    for _ in range(4):
        clock.time += 7 * 86400
        for _ in range(5):
            clock.time += 60
            engine.publish(stream, 1.0)
    clock.time += 6 * 86400
    asyncio.run(engine.sweep())
    assert "bursts.json" in engine.streams


def test_a_lapse_is_logged_and_a_permanent_stream_never_lapses():
    table = TwoPlayers(lifetime_hours=1)
    table.engine.permanent.add(table.engine.open_stream("feed.json", "owner").name)
    table.clock.time += 7200
    with capture_logs() as logs:
        asyncio.run(table.engine.sweep())
    assert list(table.engine.streams) == ["feed.json"]
    assert [(each["event"], each["examples"]) for each in logs] == [("streams_lapsed", ["s.json"])]


@pytest.mark.parametrize(("days", "left"), [(13, 500), (15, 10)])
def test_a_lowered_history_deletes_no_point_for_two_weeks(tmp_path, days, left):
    clock = HandClock()

    def run(history, points, seconds=0):
        host = Host(clock, tmp_path, history=history)
        host.engine.permanent.add("s.json")
        for _ in range(points):
            clock.time += 120 + seconds / points
            host.engine.publish(host.engine.open_stream("s.json", "owner"), 1.0)
            for job in host.jobs if seconds else ():
                asyncio.run(job.run())
        host.database.save()
        host.database.close()
        return len(host.engine.streams["s.json"].times)

    assert run(500, 600) == 500
    with capture_logs() as logs:
        run(10, 100, days * 86400)
    assert (run(500, 0), [each["event"] for each in logs]) == (left, ["history_lowered"])
