"""Every point that the exchange has reaches the stream's history, and stays there."""

import numpy as np
import pytest

from crawler.config import Config
from crawler.exchange.embedded.point_store import read_points
from crawler.exchange.interface import ExchangeError
from crawler.files import Recording
from crawler.forecasting.pipeline import Pipeline
from tests.exchange.support import Host, client
from tests.support import START, World, make_recording, stamps

QUICK = {"strategies": [{"use": ["last"]}], "streams": {"delays": [70]}, "bankroll": {"policy": "everything"}}
DAY = 86400
PAST = 21 * 1440


def three_weeks(folder=None, after=0, **options):
    """A world in which a stream of minutes has three weeks of past at START."""
    recording = make_recording("a.json", np.arange(PAST + 9000), start=START - 60 * PAST)
    return World([recording], QUICK, folder, start=START + after, **options)


def known(world):
    return world.crawler.context.streams["a.json"].pipeline.series


def stored(world):
    world.database.save()
    return sum(len(times) for _, times, _ in read_points(world.database.connection))


def test_weeks_of_past_reach_the_pipeline_and_then_leave_the_exchange():
    world = three_weeks().run(30)
    assert (known(world).count, stored(world)) == (PAST + 1, PAST + 1)
    assert known(world).memory.tiers[300].means[0] < 5
    assert (stored(world.run(3700)), known(world).count) == (2048, PAST + 63)


def test_a_kill_before_the_first_checkpoint_loses_none_of_the_past(tmp_path):
    world = three_weeks(tmp_path).run(30)
    world.database.save()
    world.database.close()
    world = three_weeks(tmp_path, after=2 * DAY).run(30)
    assert (known(world).count, world.events.faults) == (PAST + 2, {})
    world.close()


class Interruptible:
    """An exchange client that fails when asked for more than `limit` points."""

    def __init__(self, client):
        self._client, self.limit = client, np.inf

    def __getattr__(self, name):
        return getattr(self._client, name)

    async def points(self, stream, count):
        if count > self.limit:
            raise ExchangeError("too large")
        return await self._client.points(stream, count)


def test_a_long_outage_is_caught_up_whole():
    world = three_weeks(wrap=Interruptible, exchange={"history": 5000, "rivals": []}).run(30)
    stream, world.exchange.limit = world.engine.streams["a.json"], 0
    world.jobs = world.jobs[1:]
    world.driver.stall(60 * 4000)
    for time in stamps(4000, start=START + 60):
        world.engine.publish(stream, 1.0, time)
    world.exchange.limit = np.inf
    assert known(world.run(30)).count == PAST + 4001


def test_a_history_too_large_to_fetch_is_cut_with_a_warning():
    world = three_weeks(wrap=Interruptible)
    world.exchange.limit = 20_000
    assert (known(world.run(30)).count, world.events.faults) == (2**14, {"history_cut": 1})


def test_another_host_is_asked_for_all_the_history_that_it_keeps():
    world = World([], QUICK)
    host = Host(world.driver, history=PAST)
    host.engine.backfill(
        host.engine.open_stream("a.json", "owner"), stamps(PAST, start=START - 60 * PAST), np.ones(PAST)
    )
    remote = client(host.api, world.driver)
    world.exchange.streams, world.exchange.points = remote.streams, remote.points
    world.exchange.submit = remote.submit
    assert (known(world.run(30)).count, world.events.faults) == (PAST, {})


def test_a_rebuild_keeps_the_history(monkeypatch):
    world = three_weeks().run(3730)
    broken, forecast = world.crawler.context.streams["a.json"].pipeline, Pipeline.forecast
    monkeypatch.setattr(Pipeline, "forecast", lambda pipeline: 1 / 0 if pipeline is broken else forecast(pipeline))
    assert (known(world.run(120)).count, world.events.faults) == (PAST + 65, {"stream_failed": 2})
    assert known(world) is not broken.series


def test_a_stream_that_is_excluded_for_a_while_keeps_its_history():
    world = three_weeks().run(3730)
    world.crawler.adopt(Config.model_validate({"streams": {"exclude": "a"}}).plan())
    assert not world.run(60).crawler.context.streams
    world.database.save()
    world.crawler.adopt(world.config.plan())
    assert known(world.run(60)).count == PAST + 65


@pytest.mark.parametrize("hours", [[9], range(9, 17)], ids=["daily", "hourly"])
def test_a_weekday_stream_is_neither_dead_nor_much_polled_over_a_weekend(hours):
    monday = 19_681 * DAY
    times = np.array([monday + day * DAY + hour * 3600.0 for day in range(50) if day % 7 < 5 for hour in hours])
    friday_night, recording = monday + 46 * DAY + 20 * 3600, Recording("a.json", times, np.arange(len(times)) % 5.0)
    world = World([recording], QUICK, start=friday_night)
    world.jobs = [world.jobs[0], *world.crawler.jobs(interval_scale=200)]
    turns = world.run(60).crawler.progress.turns
    assert world.run(60 * 3600).playing() == {("a.json", 70)}
    assert world.crawler.progress.turns - turns < 15
    assert known(world.run(3600)).times[-1] == monday + 49 * DAY + 9 * 3600
    assert not world.run(30 * DAY if len(hours) == 1 else 4 * DAY).playing()
