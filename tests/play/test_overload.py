import asyncio

import numpy as np
import pytest

from crawler.exchange.interface import StreamFacts
from crawler.play.overload import SHED
from crawler.runtime.jobs import Job
from crawler.service.health import HealthMonitor
from tests.support import START, World, make_recording


class SlowClient:
    """An exchange client whose fetches each take `seconds`, so that only so many streams get a turn in a minute."""

    def __init__(self, client):
        self.client, self.seconds = client, 0.0

    def __getattr__(self, name):
        return getattr(self.client, name)

    async def points(self, stream, count):
        await asyncio.sleep(self.seconds)
        return await self.client.points(stream, count)


def test_the_least_valuable_streams_are_shed_and_come_back():
    rng = np.random.default_rng(0)
    recordings = [make_recording(f"{n}.json", rng.standard_normal(120), start=START - 2999) for n in range(12)]
    world = World(recordings, {"bankroll": {"policy": "everything"}}, wrap=SlowClient, exchange={"delays": [70]})
    for number, stream in enumerate(world.engine.streams.values()):
        stream.budget = 1.0 + number
    assert len(world.run(200).playing()) == 12
    assert not world.events.faults

    world.exchange.seconds = 10
    playing = {horizon.stream for horizon in world.run(1200).playing()}
    assert {"11.json", "10.json", "9.json"} <= playing
    assert not {"0.json", "1.json", "2.json"} & playing
    assert world.records["0.json", 70].reason == SHED
    assert "us" not in world.engine.streams["0.json"].pools[70].newest
    assert world.events.faults["overloaded"]

    world.exchange.seconds = 0
    assert len(world.run(200).playing()) == 12


def watching(count, seconds, is_discovered=True):
    """A world of streams that are watched and not played, and the health monitor's trouble."""
    recordings = [make_recording(f"{n}.json", np.arange(120.0), start=START - 2999) for n in range(count)]
    config = {"strategies": [{"use": ["last"]}], "streams": {"min_history": 1000}}
    world = World(recordings, config, wrap=SlowClient, exchange={"rivals": []})
    world.engine.facts.update({each.name: StreamFacts(feed="a", is_discovered=is_discovered) for each in recordings})
    world.exchange.seconds = seconds
    return world, HealthMonitor(world.crawler, world.database)


@pytest.mark.parametrize("is_discovered", [True, False])
def test_streams_that_wait_too_long_are_reported_until_they_catch_up(is_discovered):
    world, health = watching(12, 0, is_discovered)
    assert (world.run(200).events.faults, health.trouble()) == ({}, None)
    world.exchange.seconds = 30
    assert (world.run(1200).events.faults["overloaded"] > 0, world.playing()) == (True, set())
    late = world.crawler.snapshot().progress.late_streams
    assert health.trouble() == f"it is overloaded: {late} of 12 streams have waited too long for a turn"
    assert not health.is_stuck()
    world.exchange.seconds = 0
    world.run(60)
    assert health.trouble() is None


def test_streams_that_never_get_a_first_turn_are_reported():
    world, health = watching(30, 10)
    world.run(1200)
    unloaded = sum(each.pipeline is None for each in world.crawler.context.streams.values())
    assert world.crawler.snapshot().progress.late_streams == unloaded > 10
    assert "overloaded" in health.trouble()


def slow_to_start(streams, seconds):
    """A world in which the first request for each stream takes so long."""
    world, health = watching(streams, 0)
    points = world.exchange.client.points

    async def slow_at_first(stream, count):
        await asyncio.sleep(seconds * (count > 1000))
        return await points(stream, count)

    world.exchange.points = slow_at_first
    return world, health


def test_a_trickle_of_first_turns_is_no_slow_start():
    world, health = slow_to_start(100, 50)
    world.run(300)
    assert "overloaded" in health.trouble()
    assert 90 < world.events.faults["overloaded"] < 100, "each stream is counted once"


def test_a_slow_start_is_no_overload():
    (world, _), seen = slow_to_start(30, 20), []

    async def look():
        seen.append(world.crawler.snapshot().progress)

    world.jobs.append(Job("look", look, 10))
    assert not world.run(900).events.faults
    assert (seen[40].backlog > 5, seen[-1].backlog < 5, max(each.late_streams for each in seen)) == (True, True, 0)
