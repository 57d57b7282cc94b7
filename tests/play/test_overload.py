import asyncio

import numpy as np

from crawler.exchange.interface import StreamFacts
from crawler.play.overload import SHED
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


def test_discovered_series_that_get_no_turn_are_reported():
    recordings = [make_recording(f"{n}.json", np.arange(120.0), start=START - 2999) for n in range(12)]
    world = World(recordings, {"strategies": [{"use": ["last"]}]}, wrap=SlowClient)
    world.engine.facts.update({each.name: StreamFacts(feed="query", is_discovered=True) for each in recordings})
    assert not world.run(200).events.faults
    world.exchange.seconds = 30
    assert (world.run(1200).events.faults["overloaded"] > 0, world.playing()) == (True, set())
