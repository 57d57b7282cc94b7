"""The whole polling daemon, on a virtual clock."""

import numpy as np
import pytest

from crawler.exchange.feeds.replay import shifted_to, with_stream_names
from crawler.files import read_recordings
from crawler.game.names import Horizon
from tests.support import SHARED, START, World, make_recording, needs_shared


def walk(name, rows=400, history=200, every=60.0, seed=0):
    values = np.random.default_rng(seed).standard_normal(rows).cumsum().round(2)
    return make_recording(name, values, every, start=START - history * every + 0.5)


class SpyClient:
    """An exchange client that passes calls on and records them."""

    def __init__(self, client):
        self.client, self.calls = client, []

    def __getattr__(self, name):
        found = getattr(self.client, name)
        if not callable(found):
            return found

        async def call(*arguments, **options):
            self.calls.append((name, *arguments))
            return await found(*arguments, **options)

        return call

    def made(self, name):
        return [call[1:] for call in self.calls if call[0] == name]


@pytest.mark.parametrize("rules", ["nearest", "classic"])
def test_the_ledger_equals_the_exchanges_earnings(rules):
    world = World([walk("a.json"), walk("b.json", seed=1)], exchange={"rules": rules}).run(7200)
    ledger = {horizon: (each.total, each.subsidy, each.settlements) for horizon, each in world.records.items()}
    assert len(ledger) == 8
    assert ledger == world.player.earnings
    assert sum(total for total, _, _ in ledger.values()) == pytest.approx(world.player.balance)
    for _, subsidy, settlements in ledger.values():
        assert subsidy == pytest.approx(settlements * (0.04 if rules == "classic" else 0))
    assert not world.events.faults


def test_one_small_fetch_serves_all_four_horizons():
    exchange = World([walk("a.json")], wrap=SpyClient).run(6000).exchange
    fetches, submissions = exchange.made("points"), exchange.made("submit")
    assert 100 <= len(fetches) <= 125
    assert max(count for _, count in fetches[1:]) <= 4
    assert len(submissions) == 4 * 101
    assert all(scenarios.shape == (225,) and np.isfinite(scenarios).all() for _, scenarios, _ in submissions)


def test_delays_and_the_number_of_scenarios_come_from_the_exchange():
    world = World([walk("a.json")], wrap=SpyClient, exchange={"delays": [30, 500], "scenarios": 99}).run(600)
    sent = {(horizon.delay, len(values)) for horizon, values, _ in world.exchange.made("submit")}
    assert sent == {(30, 99), (500, 99)}


def test_streams_are_filtered_by_name_budget_delay_and_history():
    recordings = [walk(f"{name}.json") for name in ("good", "good_not", "other", "good_poor")]
    filters = {"include": "good*", "exclude": "*_not", "min_budget": 0.5, "delays": [310], "min_history": 30}
    world = World([*recordings, walk("good_young.json", history=20)], {"streams": filters})
    world.engine.streams["good_poor.json"].budget = 0.1
    assert world.run(300).playing() == {Horizon("good.json", 310)}
    assert world.run(600).playing() == {Horizon("good.json", 310), Horizon("good_young.json", 310)}


def test_streams_are_followed_as_they_appear_and_left_as_they_vanish_or_die():
    world = World([walk("gone.json", rows=201), walk("dead.json", rows=201), walk("late.json", history=-10)])
    assert {horizon.stream for horizon in world.run(300).playing()} == {"gone.json", "dead.json"}
    world.engine.remove(world.engine.streams["gone.json"])
    assert {horizon.stream for horizon in world.run(2400).playing()} == {"late.json"}
    assert "listed" in world.records["gone.json", 70].reason
    assert "quiet" in world.records["dead.json", 70].reason
    assert all("us" not in pool.newest for pool in world.engine.streams["dead.json"].pools.values())


def test_strategies_go_to_the_streams_that_match():
    world = World([walk("a.json"), walk("b.json")], {"strategies": [{"match": "a", "use": ["kde"]}]}).run(100)
    members = {
        name: [member.settings.name for member in stream.pipeline.members]
        for name, stream in world.crawler.context.streams.items()
    }
    assert members["a.json"] == ["kde"]
    assert {"ar", "kde", "lag_reversal"} <= set(members["b.json"])


def test_a_submission_that_would_change_nothing_is_skipped():
    world = World([make_recording("flat.json", [3.0] * 300, start=START - 12_000)], wrap=SpyClient).run(800)
    assert len(world.exchange.made("submit")) == 4


def test_a_restart_resumes_the_ledger_the_queue_and_the_models(tmp_path):
    recordings = [walk("a.json")]
    first = World(recordings, folder=tmp_path).run(3000)
    weights = first.crawler.context.streams["a.json"].pipeline.member_scores()
    first.close()
    second = World(recordings, folder=tmp_path, start=first.driver.now(), wrap=SpyClient)
    assert second.records == first.records
    assert second.player == first.player
    second.run(0.3)
    np.testing.assert_equal(second.crawler.context.streams["a.json"].pipeline.member_scores(), weights)
    assert second.exchange.made("points")[0][1] <= 4
    # Only submissions from before the restart can have been paid at the longest delay by now.
    assert second.run(1200).records["a.json", 3555].settlements >= 9
    assert not second.events.faults


@needs_shared
@pytest.mark.parametrize("rules", ["nearest", "classic"])
def test_on_recorded_streams_it_beats_both_rivals_and_a_seed_replays_it(rules):
    recordings = shifted_to(START, with_stream_names(read_recordings([SHARED / "data/streams"])))
    exchange = {"rules": rules, "rivals": ["baseline", "official"]}
    first, second = (World(recordings, exchange=exchange).run(1500) for _ in range(2))
    assert len({horizon.stream for horizon in first.playing()}) == 60
    board = first.engine.leaderboard()
    assert len(board) == 3
    assert board[0][0] is first.player
    assert first.records == second.records


def test_many_slow_streams_are_polled_together_and_still_answered_soon(monkeypatch):
    monkeypatch.setattr("crawler.play.processor.MANY_STREAMS", 8)
    values, starts = np.arange(60.0) % 7, START - 1780 + np.arange(8) / 10
    recordings = [make_recording(f"s{index}.json", values, 60, start=start) for index, start in enumerate(starts)]
    world, answers = World(recordings, {"strategies": [{"use": ["kde"]}]}).run(600), []
    world.crawler.on_forecast.append(lambda series, *_: answers.append((world.driver.now(), series.times[-1])))
    world.run(300)
    times, stamps = np.array(answers).T
    assert len(set(stamps)) == 40
    assert len(set(times)) <= 10
    assert (times - stamps).max() < 2
