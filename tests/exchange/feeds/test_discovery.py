"""A query's series become streams, with their history, in a whole daemon on a virtual clock."""

import asyncio
import math
import random

import numpy as np
import pytest
from pydantic import ValidationError

from crawler.config import Config
from crawler.exchange.feeds.series_names import series_name
from crawler.exchange.interface import StreamFacts
from crawler.game.names import is_plain_name
from crawler.game.shards import Shard
from tests.exchange.feeds.daemon import ALWAYS, DAY, FEED, in_a_daemon
from tests.support import START


@in_a_daemon
async def test_each_series_is_followed_at_once_and_gets_its_history_behind(daemon, server):
    server.pods = dict.fromkeys("abcde", ALWAYS)
    await daemon.start(FEED)
    assert [daemon.series(pod).count for pod in server.pods] == [1] * 5
    listing = daemon.client.listing("cpu.c.json")
    assert listing[1:3] == (True, StreamFacts(feed="cpu", labels=(("pod", "c"),), is_discovered=True, period=60))
    await asyncio.sleep(130)
    assert (daemon.series("e").count, daemon.publisher.streams_awaiting_history) == (3, 5)
    await asyncio.sleep(120)
    for pod in server.pods:
        daemon.assert_whole(pod, 3)
    assert (server.readings, daemon.events.faults, daemon.publisher.streams_awaiting_history) == (5, {}, 0)
    assert np.diff([at for at, _ in server.ranges]).min() == pytest.approx(3, abs=1e-3)
    assert daemon.database.connection.execute("SELECT count(*) FROM history_pages").fetchone() == (0,)
    assert len(daemon.engine.streams) == 5
    assert not any("baseline" in stream.pools[70].newest for stream in daemon.engine.streams.values())


@in_a_daemon
async def test_a_kill_in_the_middle_carries_on_and_knows_the_facts_before_any_answer(daemon, server):
    await daemon.start(FEED)
    await asyncio.sleep(41)
    asked_before, server.ranges, server.is_down = len(server.ranges), [], True
    await daemon.start(FEED)
    assert daemon.client.listing("cpu.b.json").facts.labels == (("pod", "b"),)
    server.is_down = False
    await asyncio.sleep(200)
    daemon.assert_whole("b", 3)
    assert asked_before > 10
    assert not any(START - 1000 * 60 < time < START for _, times in server.ranges for time in times)


@in_a_daemon
async def test_a_long_gap_is_filled_behind_live_values_and_nothing_older_is_lost(daemon, server):
    await daemon.start(FEED, history=10)
    await asyncio.sleep(400)
    count = daemon.series("a").count
    server.pods = dict.fromkeys("ab", (START + 300, math.inf))  # the server no longer has the past
    await daemon.start(FEED, after=DAY, history=10)
    assert (daemon.series("a").count, daemon.series("a").times[-1]) == (
        count + 1,
        pytest.approx(START + DAY + 401, abs=1),
    )
    await asyncio.sleep(100)
    daemon.assert_whole("a", 4)


@in_a_daemon
async def test_a_late_series_gets_its_past_and_a_new_one_costs_one_request(daemon, server):
    await daemon.start(FEED)
    await asyncio.sleep(100)
    server.pods["n"], server.ranges = (START + 110, math.inf), []
    await asyncio.sleep(60)
    assert (daemon.series("n").count, len(server.ranges), daemon.publisher.streams_awaiting_history) == (1, 1, 0)
    server.pods["o"] = (START - 2 * DAY, math.inf)
    await asyncio.sleep(300)
    daemon.assert_whole("o", 2)
    daemon.assert_whole("a", 3)


@in_a_daemon
async def test_an_absent_series_is_dropped_and_returns_with_what_it_learned(daemon, server):
    await daemon.start(FEED | {"absent_hours": 0.1})
    await asyncio.sleep(100)
    count, server.is_down = daemon.series("b").count, True
    server.pods["b"] = (0, START + 100)
    await asyncio.sleep(600)
    server.is_down, server.not_numbers = False, {"b"}
    server.pods["b"] = (START + 700, math.inf)
    await asyncio.sleep(300)
    assert (daemon.series("b").count, daemon.logged("series_dropped")) == (count, [])
    await asyncio.sleep(200)
    assert list(daemon.crawler.snapshot().streams) == ["cpu.a.json"]
    assert daemon.logged("series_dropped") == [("no value for 0.1 hours; see `absent_hours`", ["cpu.b.json"])]
    server.not_numbers, server.pods["b"] = set(), (daemon.clock.now(), math.inf)
    await daemon.start(FEED, after=30)
    await asyncio.sleep(30)
    assert daemon.series("b").count == count + 1


@in_a_daemon
async def test_nothing_is_kept_of_a_series_that_is_gone_for_good(daemon, server):
    def stored():
        rows = daemon.database.connection.execute(
            "SELECT stream FROM checkpoints UNION SELECT stream FROM discovered_series"
        )
        return [name for (name,) in rows]

    await daemon.start(FEED)
    await asyncio.sleep(100)
    await daemon.start()
    await asyncio.sleep(20)
    assert stored() == ["cpu.a.json", "cpu.b.json"]
    await daemon.start({"name": "load", "machine": "load"}, after=15 * DAY)
    await asyncio.sleep(700)
    assert stored() == ["load.json"]


@in_a_daemon
async def test_series_that_are_followed_keep_their_place_at_the_limit(daemon, server):
    server.pods, feed = dict.fromkeys("cd", ALWAYS), FEED | {"max_series": 3, "history_days": 0}
    await daemon.start(feed)
    server.pods |= dict.fromkeys("abe", ALWAYS)
    await asyncio.sleep(70)
    await daemon.start(feed)
    assert sorted(daemon.engine.streams) == ["cpu.a.json", "cpu.c.json", "cpu.d.json"]
    assert daemon.publisher.statuses["cpu.json"].series == (3, 2, 3)
    assert daemon.logged("series_limited") == [("2 series are not followed, since `max_series` is 3", ["cpu.json"])]
    daemon.reload(feed | {"max_series": 2})
    assert sorted(daemon.engine.streams) == ["cpu.c.json", "cpu.d.json"]


@in_a_daemon
async def test_a_reload_adds_changes_and_removes_feeds(daemon, server):
    load = {"name": "load", "machine": "load"}
    await daemon.start(load)
    daemon.reload(load, FEED)
    await asyncio.sleep(40)
    daemon.reload(load, FEED | {"timeout": 20})
    await asyncio.sleep(70)
    daemon.assert_whole("a", 3)
    assert list(daemon.engine.streams["load.json"].times) == [START, START + 60]
    del server.pods["b"]
    daemon.reload(load | {"every": 10}, FEED | {"query": "y"})
    await asyncio.sleep(35)
    assert {name: each.facts.period for name, each in (await daemon.client.streams()).items()} == {
        "load.json": 10,
        "cpu.a.json": 60,
    }
    daemon.reload()
    readings = server.readings, len(daemon.engine.streams["load.json"].times)
    await asyncio.sleep(200)
    assert (server.readings, len(daemon.engine.streams["load.json"].times)) == readings
    assert (daemon.publisher.statuses, daemon.client.listing("load.json").own) == ({}, False)
    assert "cpu.a.json" not in daemon.engine.streams


@in_a_daemon
async def test_shards_split_the_series_and_the_other_feeds_but_no_group(daemon, server):
    server.pods, parts = dict.fromkeys("abcdefghijklmnop", ALWAYS), []
    machine = [{"name": f"m{each}", "machine": "load"} | ({"group": "g"} if each < 4 else {}) for each in range(10)]
    for number in (1, 2, 3):
        await daemon.start(FEED | {"history_days": 0, "max_series": 9}, *machine, shard=Shard(number, 3))
        parts.append({name for name, listing in (await daemon.client.streams()).items() if listing.own})
        assert daemon.publisher.statuses["cpu.json"].series.over_limit == 0
    everything = [f"cpu.{pod}.json" for pod in server.pods] + [f"{each['name']}.json" for each in machine]
    assert sorted(name for part in parts for name in part) == sorted(everything)
    assert sorted(len(part & {f"m{each}.json" for each in range(4)}) for part in parts) == [0, 0, 4]


@in_a_daemon
async def test_a_shard_gets_the_history_of_the_series_that_it_takes_over(daemon, server):
    server.pods = dict.fromkeys("abcdef", ALWAYS)
    await daemon.start(FEED, shard=Shard(1, 2))
    await asyncio.sleep(700)
    assert np.diff([at for at, _ in server.ranges]).min() == pytest.approx(5, abs=1e-3)
    before = set(daemon.engine.streams)
    await daemon.start(FEED, after=30, shard=Shard(1, 3))
    await asyncio.sleep(1000)
    after = set(daemon.crawler.snapshot().streams)
    assert all((before - after, before & after, after - before))
    for name in after:
        daemon.assert_whole(name.split(".")[1], 3)
    assert daemon.logged("series_dropped") == [("another shard has it now", sorted(before - after))]


@in_a_daemon
async def test_only_grouped_feeds_get_z_streams_unless_asked(daemon, server):
    feeds = [{"name": "alone", "machine": "load"}, {"name": "paired", "machine": "load", "group": "g"}, FEED]
    for exchange, expected in (({}, {"paired"}), ({"z_streams": True}, {"paired", "alone"})):
        await daemon.start(*feeds, **exchange)
        await asyncio.sleep(200)
        assert {name.split("~")[1] for name in daemon.engine.streams if "~" in name} == expected


def test_discovery_is_refused_on_another_host():
    with pytest.raises(ValidationError, match=r"does not go with exchange\.url"):
        Config.model_validate({"feeds": [FEED], "exchange": {"url": "http://127.0.0.1"}})


def test_names_are_readable():
    def named(**labels):
        return series_name("cpu", tuple(sorted(labels.items())), lambda name: False)

    assert (named(), named(mode="idle", instance="10.0.0.1:9100")) == ("cpu.json", "cpu.10.0.0.1:9100.idle.json")
    assert named(mountpoint="/var/log").startswith("cpu._var_log-")


def test_any_labels_get_distinct_valid_names():
    rng, parts, names = random.Random(0), ["a", "A", ".", ":", "~", "/", "é", "界", '"', "\n", "_", "x" * 120], {}
    keys = (sorted(rng.sample("klm", rng.randint(0, 3))) for _ in range(3000))
    series = (tuple((key, "".join(rng.choices(parts, k=rng.randint(1, 3)))) for key in each) for each in keys)
    for labels in dict.fromkeys(series):
        name = series_name("cpu", labels, names.__contains__)
        assert (is_plain_name(name), name.startswith("cpu."), name in names) == (True, True, False)
        names[name] = labels


@pytest.mark.parametrize(
    ("feeds", "reason"),
    [
        ([FEED | {"discover": False, "max_series": 5}], "needs `discover: true`"),
        ([FEED | {"group": "g"}], "does not go with `discover`"),
        ([FEED, {"name": "cpu.a", "machine": "load"}], "kept for a series of the feed cpu"),
        ([{"name": "a", "machine": "load", "discover": True}], "does not go with `machine`"),
    ],
)
def test_a_mistake_is_named(feeds, reason):
    with pytest.raises(ValidationError, match=reason):
        Config.model_validate({"feeds": feeds})
