"""The TS-Arena player against a mock: on a virtual clock, and once as the daemon over loopback."""

import asyncio
import csv
import io
import json
import time
from datetime import UTC, datetime

import numpy as np
import pytest
from aiohttp import web
from click.testing import CliRunner
from pydantic import ValidationError
from structlog.testing import capture_logs

from crawler.cli import main
from crawler.config import Config
from crawler.contests.ts_arena.player import ArenaPlayer
from crawler.contests.ts_arena.rounds import SeriesEntry
from crawler.contests.ts_arena.scoring import score
from crawler.contests.ts_arena.store import read_arena
from crawler.exchange.wire import Request
from crawler.runtime.clock import WallClock
from crawler.runtime.database import Database, reading
from crawler.runtime.http_server import serving
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.virtual import VirtualDriver
from crawler.runtime.workers import InlineWorkers
from tests.contests.arena import DAY, FAULTS, HOUR, KEY, MODEL, MockArena, MockRound, hourly, wave
from tests.exchange.support import logged, process
from tests.support import START

OPENS = START + 100.123456
SECTION = {"url": "http://127.0.0.1:1", "token": {"env": "ARENA_KEY"}, "model": MODEL}
QUICK = [{"use": ["kde"]}]


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("ARENA_KEY", KEY)


class Season:
    """A mock arena on a virtual clock, and the state folder of the player that enters it."""

    def __init__(self, folder, rounds, config=None, workers=None, **mock):
        self.folder, self.driver, self.events = folder, VirtualDriver(rounds[0].opens - 100), LogAggregator()
        self.arena, self.workers = MockArena(self.driver, rounds, **mock), workers or InlineWorkers(5)
        self.config = Config.model_validate({"ts_arena": SECTION, "strategies": QUICK, **(config or {})})
        self.logs = []

    def play(self, seconds, after=0, killed=False):
        """Start a player, and stop it. One that is killed loses what it has not saved itself."""
        self.driver.stall(after)
        database, config, rng = Database(self.folder), self.config, np.random.default_rng(0)
        player = ArenaPlayer(
            config.ts_arena, lambda: config, self.arena, self.driver, rng, database, self.workers, self.events
        )

        async def run():
            await self.driver.drive([player.job()], self.driver.now() + seconds)
            await player.stop()

        with capture_logs() as logs:
            self.driver.run(run())
        assert not [each for each in logs if each["event"] == "job_failed"]
        self.logs, self.trouble = self.logs + logs, player.trouble()
        if not killed:
            database.save()
        database.close()
        return self

    def status(self):
        with reading(self.folder) as connection:
            return read_arena(connection)

    def faults(self):
        return [f"{event}: {reason}" for event, reason in self.events.unreported_faults()]


def is_whole(round):
    return set(round.held) == {(name, time) for name in round.context for time in round.times()}


def medians(round, name):
    return np.array([round.held[name, time]["value"] for time in round.times()])


def test_a_round_is_entered_once_across_restarts_and_scored_as_the_arena_would(tmp_path):
    round = hourly(1, OPENS)
    season = Season(tmp_path, [round]).play(300).play(300)
    assert is_whole(round)
    assert (season.arena.requests["forecasts/upload"], season.faults(), season.trouble) == (1, [], None)
    for point in round.held.values():
        quantiles = point["probabilistic_values"]
        assert list(quantiles) == [f"0.{digit}" for digit in range(1, 10)]
        assert (list(quantiles.values()), point["value"]) == (sorted(quantiles.values()), quantiles["0.5"])
    status = season.play(100, after=13 * HOUR).status()
    truth = wave(round.times())
    naive = np.abs(truth - wave(round.start - HOUR)).mean()
    mase = np.mean([np.abs(truth - medians(round, name)).mean() / naive for name in round.context])
    assert (status["states"], status["mase"]) == ({"scored": 1}, pytest.approx(mase))
    assert [each["mase"] for each in season.logs if each["event"] == "round_scored"] == [pytest.approx(mase, abs=1e-3)]
    shown = CliRunner().invoke(main, ["export", "rounds", "--state-dir", str(tmp_path)]).output
    assert [float(row["naive_mae"]) for row in csv.DictReader(io.StringIO(shown))] == pytest.approx([naive] * 2)


@pytest.mark.parametrize("timezone", [None, "Europe/Berlin"])
def test_each_value_is_for_its_own_time_despite_gaps_an_early_end_and_a_clock_change(tmp_path, timezone):
    opens = datetime(2026, 3, 28, 20, tzinfo=UTC).timestamp() + 0.5  # summer time begins five hours later
    full = opens // HOUR * HOUR - HOUR * np.arange(700, 0, -1)

    def local(times):
        return times + (HOUR * (1 + (times >= opens + 5 * HOUR - 1)) if timezone else 0)

    context = {
        "whole": full,
        "ends early": full[:-7],
        "gaps": np.delete(full, np.r_[300:340, 650:655, 697]),
        "no nights": full[local(full) % DAY >= 5 * HOUR],
    }
    round = MockRound(1, opens, context, steps=18)
    Season(tmp_path, [round], {"strategies": [], "timezone": timezone}, truth=lambda at: wave(local(at))).play(200)
    assert is_whole(round)
    times = local(np.array(round.times()))
    for name in context:
        at = times % DAY >= 5 * HOUR if name == "no nights" else slice(None)
        errors = [np.abs(medians(round, name) - wave(times + shift))[at].mean() for shift in (0, -HOUR, HOUR)]
        assert errors[0] < min(errors[1:]) / 2, (name, errors)


def test_a_start_that_moves_while_the_context_is_fetched_is_followed(tmp_path):
    round = hourly(1, OPENS, window=2 * HOUR)
    season = Season(tmp_path, [round])
    send = season.arena.send

    async def slow_context(request, max_bytes):
        await asyncio.sleep(45 * request.target.endswith("context-data"))
        return await send(request, max_bytes)

    season.arena.send = slow_context
    season.play(200)
    assert is_whole(round)


@pytest.mark.parametrize("seed", range(6))
def test_every_round_is_entered_through_faults_and_kills(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rounds = [hourly(number, OPENS + number // 2 * HOUR, points=30, steps=3, window=1800) for number in range(6)]
    season = Season(tmp_path, rounds, fault_rate=0.3, seed=seed)
    while season.driver.now() < OPENS + 3 * HOUR:
        season.config = season.config.model_copy(update={"seed": int(rng.integers(1000))})
        season.arena.truth = lambda times: wave(times) + season.driver.now() % 7  # a new forecast would differ
        season.play(rng.uniform(10, 400), after=rng.uniform(0, 60), killed=rng.random() < 0.7)
    assert set(season.arena.faults) >= set(FAULTS)
    assert all(map(is_whole, rounds))
    assert not season.arena.changed_repeats


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("series error", "1 series refused"), ("nothing stored", "stored less"), ("lost reply", "connection failed")],
)
def test_an_upload_that_fell_short_is_reported_and_repeated(tmp_path, fault, reason):
    season = Season(tmp_path, [round := hourly(1, OPENS)])
    season.arena.planned = [fault]
    season.play(600)
    assert is_whole(round)
    assert (season.arena.requests["forecasts/upload"], season.status()["states"]) == (2, {"entered": 1})
    assert [reason in each and KEY not in each for each in season.faults()] == [True]


@pytest.mark.parametrize(("fault", "state", "accepted"), [("series error", "entered", 1), ("500", "missed", 0)])
def test_a_round_that_closes_unfinished_is_reported(tmp_path, fault, state, accepted):
    season = Season(tmp_path, [hourly(1, OPENS)])
    season.arena.planned = [fault] * 100
    row = season.play(1200).status()["rounds"][0]
    assert (row["state"], row["accepted"], row["series"]) == (state, accepted, 2)
    assert [each["accepted"] for each in season.logs if each["event"] == "round_missed"] == [accepted]
    assert "missed" in season.trouble


def test_a_wrong_key_is_named_as_the_trouble_and_never_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("ARENA_KEY", "wrong-secret")
    season = Season(tmp_path, [hourly(1, OPENS)]).play(40)
    assert "HTTP 401: Invalid API Key" in season.trouble
    assert "wrong-secret" not in repr([season.trouble, season.faults(), season.logs])


def test_a_round_that_makes_no_sense_costs_no_other(tmp_path):
    last_hours = MockRound(1, OPENS, {"a": 253402293600.0 - HOUR * np.arange(3, 0, -1)})  # of the year 9999
    rounds = [last_hours, hourly(2, OPENS, steps=0), hourly(3, OPENS)]
    season = Season(tmp_path, rounds).play(1200)
    assert is_whole(rounds[2])
    assert season.status()["states"] == {"entered": 1, "missed": 1}
    assert any("cannot be used" in each for each in season.faults())


def test_a_new_model_is_registered_once(tmp_path):
    rounds = [hourly(1, OPENS), hourly(2, OPENS)]
    season = Season(tmp_path, rounds, models=["another"]).play(200)
    assert (season.arena.models, all(map(is_whole, rounds))) == (["another", MODEL], True)


def test_strategies_go_by_name_and_a_series_of_one_point_spoils_no_other(tmp_path):
    round = hourly(1, OPENS, ["eu load", "price"])
    round.context["new"] = round.context["price"][-1:]
    season = Season(tmp_path, [round], {"strategies": [{"match": "price", "use": ["last"]}]}).play(200)
    last, truth = wave(round.start - HOUR), wave(round.times())
    assert medians(round, "new") == pytest.approx([last] * 12)
    assert np.abs(medians(round, "eu load") - truth).mean() < np.abs(medians(round, "price") - truth).mean() / 5
    assert [each.split(":")[0] for each in season.faults()] == ["series_not_forecast"]


def test_strategies_that_overrun_give_way_to_the_default_in_time(tmp_path):
    class Slow(InlineWorkers):
        async def run(self, seconds, function, round, context, config):
            if config.strategies:
                await asyncio.sleep(seconds)
                raise TimeoutError
            return await super().run(seconds, function, round, context, config)

    season = Season(tmp_path, [round := hourly(1, OPENS, points=30)], workers=Slow()).play(1000)
    assert is_whole(round)
    assert "trying the default strategies" in season.faults()[0]


def test_later_contexts_give_the_outcomes_of_series_that_recur(tmp_path):
    rounds = [hourly(number, OPENS + number * 12 * HOUR) for number in range(4)]
    season = Season(tmp_path, rounds).play(300)
    for each in rounds[1:]:
        season.play(3600, after=each.opens - 1800 - season.driver.now())
    assert season.status()["states"] == {"scored": 3, "entered": 1}
    assert season.arena.requests["challenge/rounds/N/data"] == 1  # for the first, whose series had yet to recur


def test_a_round_without_outcomes_is_given_up(tmp_path):
    season = Season(tmp_path, [hourly(1, OPENS)]).play(200)
    season.arena.truth = lambda times: times * np.nan
    assert season.play(100, after=20 * HOUR).status()["states"] == {"entered": 1}
    assert season.play(100, after=DAY).status()["states"] == {"unscored": 1}


def test_scores_by_hand():
    quantiles = np.tile(np.arange(1.0, 10), (20, 1))
    outcomes = np.r_[np.full(19, 7.0), np.nan]
    pinball = (0.1 * 6 + 0.2 * 5 + 0.3 * 4 + 0.4 * 3 + 0.5 * 2 + 0.6 * 1 + 0 + 0.2 * 1 + 0.1 * 2) / 9
    assert score(SeriesEntry(15, quantiles, outcomes)) == pytest.approx((0.25, 2, 8, 2 * pinball))
    assert score(SeriesEntry(7, quantiles, outcomes)).mase == np.inf
    assert score(SeriesEntry(15, quantiles, np.r_[outcomes[1:], np.nan])) is None


def test_the_key_is_neither_written_in_the_file_nor_sent_unencrypted():
    for change, message in (({"token": KEY}, "where the token is"), ({"url": "http://arena.example"}, "unencrypted")):
        with pytest.raises(ValidationError, match=message):
            Config.model_validate({"ts_arena": SECTION | change})


def test_the_daemon_enters_over_loopback_and_plays_nothing_else(tmp_path):
    round = hourly(1, time.time(), points=48, prepared_after=0)
    arena = MockArena(WallClock(), [round])

    async def handle(request):
        asked = Request(request.method, request.raw_path, await request.read(), key=request.headers["X-API-Key"])
        reply = await arena.send(asked, 0)
        return web.Response(status=reply.status, body=reply.body)

    def run_daemon(port):
        section = SECTION | {"url": f"http://127.0.0.1:{port}", "poll_seconds": 0.2}
        (tmp_path / "c.yaml").write_text(json.dumps({"ts_arena": section, "state_dir": "state"}))
        with process("run", "--config", tmp_path / "c.yaml") as daemon:
            assert logged(daemon, "round_entered")["series"] == 2
            daemon.terminate()
            assert daemon.wait() == 0

    async def serve():
        async with serving(handle, "127.0.0.1", 0, 10) as port:
            await asyncio.to_thread(run_daemon, port)

    asyncio.run(serve())
    assert is_whole(round)
    status = ["status", "--state-dir", str(tmp_path / "state")]
    assert json.loads(CliRunner().invoke(main, [*status, "--json"]).output)["streams"] == 0
    shown = CliRunner().invoke(main, status).output
    assert f"TS-Arena, as {MODEL} on http://127.0.0.1" in shown
    assert "2 of 2" in shown
    assert not [path for path in (tmp_path / "state").iterdir() if KEY.encode() in path.read_bytes()]
