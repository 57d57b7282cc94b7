"""Streams are forecast in their own regions and within their bounds."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from crawler.analysis.backtest_run import BacktestRun
from crawler.config import Config
from crawler.exchange.embedded.client import EmbeddedClient
from crawler.exchange.feeds import machine
from crawler.exchange.feeds.demo import demo_feeds
from crawler.exchange.feeds.publisher import Publisher
from crawler.files import read_recordings
from crawler.play.regions import localised, region_and_bounds
from tests.exchange.feeds.support import Feeding
from tests.support import START, World, make_recording

NEW_YORK = ZoneInfo("America/New_York")
NOONS = [datetime(2023, 10, 20, 12, tzinfo=NEW_YORK).timestamp() + 86400 * day + 3600 * (day > 15) for day in range(24)]


def plan(**given):
    config = Config.model_validate({"strategies": [{"use": ["kde"]}], **given})
    return replace(config.plan(), data=config)


def write_noons(path, form):
    rows = (f"{datetime.fromtimestamp(time, NEW_YORK):{form}},{row % 3}\n" for row, time in enumerate(NOONS))
    path.write_text("time,value\n" + "".join(rows))
    return path


def test_this_machines_metrics_are_forecast_within_their_bounds(monkeypatch):
    rng, forecasts = np.random.default_rng(0), {}
    monkeypatch.setattr(machine, "gauge", lambda metric: lambda: asyncio.sleep(0, rng.choice([0.1, 40, 99.5])))
    world = World([])
    feeds = demo_feeds(["machine"], world.driver, rng)
    world.jobs.insert(0, Publisher(world.engine, world.driver, feeds, world.events, world.database).job())
    world.crawler.on_forecast.append(
        lambda series, _, scenarios: forecasts.setdefault(series.name, []).extend(scenarios)
    )
    world.run(200)
    assert min(map(min, forecasts.values())) == 0
    assert max(forecasts["machine_cpu_percent.json"]) == 100 < max(forecasts["machine_load.json"])


def test_a_reload_changes_the_region_and_the_bounds_and_keeps_the_history():
    world = World([make_recording("a.json", np.arange(99) % 7)], start=START + 3001).run(10)
    world.crawler.adopt(plan(timezone="Asia/Tokyo", holidays="JP", bounds={"a": [-1, 6]}))
    pipeline = world.run(120).crawler.context.streams["a.json"].pipeline
    assert (pipeline.region.name, pipeline.region.holiday_code, pipeline.bounds) == ("Asia/Tokyo", "JP", (-1, 6))
    world.crawler.adopt(plan(timezone="Asia/Tokyo", holidays="JP", bounds={"a": [-1, 6], "b": [0, 1]}))
    assert (world.crawler.context.streams["a.json"].pipeline, pipeline.series.count) == (pipeline, 53)


@pytest.mark.parametrize(("form", "settings"), [("%F %T%z", {}), ("%F %T", {"timezone": "America/New_York"})])
def test_a_backtest_follows_local_time(tmp_path, form, settings):
    chosen = plan(**settings)
    recording = localised(read_recordings([write_noons(tmp_path / "a.csv", form)])[0], chosen.data)
    run = BacktestRun([replace(recording, name="a.json")], chosen, Config().exchange.for_backtest())
    run.play()
    (series,) = run.crawler.snapshot().series(["a.json"])
    assert series.times.tolist() == NOONS
    assert series.calendar.region.isoformat(datetime(2024, 7, 1, tzinfo=UTC).timestamp()).endswith("-04:00")


def test_a_csv_feed_tells_its_offsets_even_before_it_is_read_again(tmp_path):
    async def main():
        async with Feeding(tmp_path, tmp_path / "state") as feeding:
            await feeding.start({"csv": write_noons(tmp_path / "a.csv", "%F %T%z")})
            await feeding.start({"csv": "gone.csv"})
            return (await EmbeddedClient(feeding.host.engine, "us", "Us").streams())["a.json"].facts

    region, _ = region_and_bounds("a.json", asyncio.run(main()), Config())
    assert (region.to_local(NOONS) % 86400 == 12 * 3600).all()
