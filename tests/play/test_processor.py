"""The failure policy, which is the same for streams that are forecast alone and in batches."""

import asyncio
from dataclasses import replace

import numpy as np
import pytest

from crawler.config import Config
from crawler.exchange.interface import ExchangeError, Refused
from crawler.forecasting.group import Group
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.targets import Targets
from tests.support import START, World, make_recording

ALONE, BATCHED = {"use": ["kde"]}, {"use": ["kde"], "confidence": {"score": "width", "sit_out": 0}}
either_way = pytest.mark.parametrize("entry", [ALONE, BATCHED], ids=["alone", "batched"])


class FailingClient:
    """An exchange client whose submissions raise `error` while it is set. It records when each was tried."""

    def __init__(self, client):
        self._client, self.error, self.attempts = client, None, []

    def __getattr__(self, name):
        return getattr(self._client, name)

    async def submit(self, horizon, scenarios, stale_at):
        self.attempts.append(asyncio.get_running_loop().time())
        if self.error:
            raise self.error
        await self._client.submit(horizon, scenarios, stale_at)


def playing(entry, **exchange):
    """A world that has played one stream of a point every ten minutes, and is 100 s short of its next point."""
    recording = make_recording("a.json", np.random.default_rng(0).standard_normal(80), every=600)
    config = {"strategies": [entry], "streams": {"delays": [70]}, "bankroll": {"policy": "everything"}}
    world = World([recording], config, start=START + 30_000 - 50, wrap=FailingClient, exchange=exchange).run(550)
    assert world.crawler.context.streams["a.json"].pipeline.assignment.is_batched == (entry is BATCHED)
    return world


@either_way
def test_a_failed_submission_is_retried_after_growing_waits_until_it_lands(entry):
    world = playing(entry)
    world.exchange.error, world.exchange.attempts = ExchangeError("down"), []
    waits = np.diff(world.run(240).exchange.attempts)
    assert 6 <= len(waits) <= 9
    for doublings, wait in enumerate(waits):
        assert 2**doublings / 2 <= wait <= 2**doublings + 1
    world.exchange.error, before = None, world.records["a.json", 70].submissions
    assert world.run(300).records["a.json", 70].submissions == before + 1


@either_way
def test_a_pipeline_that_keeps_failing_is_rebuilt(entry, monkeypatch):
    world = playing(entry)
    broken, forecast = world.crawler.context.streams["a.json"].pipeline, Pipeline.forecast
    monkeypatch.setattr(Pipeline, "forecast", lambda pipeline: 1 / 0 if pipeline is broken else forecast(pipeline))
    before = world.records["a.json", 70].submissions
    assert world.run(200).records["a.json", 70].submissions == before + 1
    assert world.events.faults == {"stream_failed": 2}


def test_a_batch_that_fails_as_a_whole_is_retried(monkeypatch):
    world, forecast, failures = playing(BATCHED), Group.forecast, [RuntimeError("once")]

    async def failing_once(*arguments):
        if failures:
            raise failures.pop()
        return await forecast(*arguments)

    monkeypatch.setattr(Group, "forecast", failing_once)
    before = world.records["a.json", 70].submissions
    assert world.run(200).records["a.json", 70].submissions == before + 1
    assert world.events.faults == {"stream_failed": 1}


def test_undoing_a_withdrawal_does_not_end_the_cooldown_after_a_refusal():
    world = playing(ALONE)
    world.exchange.error = Refused("no")
    world.run(200).exchange.attempts.clear()
    for patterns in (("*::a",), ()):
        world.crawler.discovery.withdraw(patterns)
    assert not world.run(3000).exchange.attempts
    assert world.run(1500).exchange.attempts


def test_a_stop_cancels_the_queries_of_the_crowd():
    world = playing(ALONE, rules="classic")

    async def tasks_before_and_after_a_stop():
        while not (running := asyncio.all_tasks() - {asyncio.current_task()}):
            assert world.driver.now() < START + 40_000
            await world.driver.drive(world.jobs, world.driver.now() + 10)
        await world.crawler.stop()
        return len(running), len(asyncio.all_tasks()) - 1

    assert world.driver.run(tasks_before_and_after_a_stop()) == (1, 0)


def test_a_reload_during_a_fetch_costs_no_forecast():
    world = playing(ALONE)
    points, changed = world.exchange.points, Config.model_validate({"strategies": [{"use": ["last"]}]})

    async def reloading(stream, count):
        found = await points(stream, count)
        if found[0][-1] > START + 30_000:
            world.crawler.adopt(changed.plan())
        return found

    world.exchange.points, before = reloading, world.records["a.json", 70].submissions
    assert world.run(200).records["a.json", 70].submissions == before + 1
    assert not world.events.faults


def test_horizons_and_steps_are_forecast_but_not_submitted():
    world = World([make_recording("a.json", np.arange(200.0), start=START - 6000)], {"streams": {"delays": [70]}})
    world.crawler.adopt(replace(world.crawler.context.plan, targets=Targets.parse(horizons=["1h"], steps=2)))
    ahead = []
    world.crawler.on_targets.append(
        lambda pipeline, results: ahead.append(
            [each.forecast.timestamp - pipeline.history.last_time for each in results]
        )
    )
    world.run(300)
    assert len(ahead) >= 5
    assert all(each == [3600, 60, 120] for each in ahead)
    assert world.crawler.snapshot().horizons == {70: 1}
