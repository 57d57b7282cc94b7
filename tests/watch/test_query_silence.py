"""The alerts of discovered series, as they stop, vanish and get their history late."""

import asyncio
import math
import random

from tests.exchange.feeds.daemon import ALWAYS, DAY, FEED, in_a_daemon
from tests.support import START

RESUMED = "values have resumed"


def noise(*incidents):
    """Values about 20, but for series `a`, which is at 97 in these spans of seconds from the start."""

    def value_of(pod, time):
        is_high = pod == "a" and any(first <= time - START < last for first, last in incidents)
        return random.Random(f"{pod} {time:.0f}").gauss(97 if is_high else 20, 1)

    return value_of


@in_a_daemon
async def test_a_query_that_stops_is_one_alert(daemon, server):
    server.pods, server.value_of = dict.fromkeys("abc", ALWAYS), noise()
    await daemon.start(FEED | {"history_days": 0.2})
    await asyncio.sleep(300)
    server.is_down = True
    await asyncio.sleep(3 * 3600)
    assert daemon.alerts == [("cpu", "silent", None)]
    server.is_down = False
    await asyncio.sleep(1800)
    assert daemon.alerts[1:] == [("cpu", "silent", RESUMED)]


@in_a_daemon
async def test_a_series_that_vanishes_has_its_own_alert_until_it_is_dropped(daemon, server):
    server.pods, server.value_of = {"a": ALWAYS, "b": (0, START + 300)}, noise()
    await daemon.start(FEED | {"history_days": 0.2, "absent_hours": 0.5})
    await asyncio.sleep(1800)
    assert daemon.alerts == [("cpu.b", "silent", None)]
    await asyncio.sleep(600)
    assert daemon.alerts[1:] == [("cpu.b", "silent", "the stream is no longer watched")]


@in_a_daemon
async def test_late_history_shows_an_incident_that_is_under_way_but_none_that_is_over(daemon, server):
    server.value_of = noise((-2 * DAY, -2 * DAY + 900), (-600, 1200))
    await daemon.start(FEED)
    assert not daemon.alerts
    await asyncio.sleep(200)
    assert daemon.alerts == [("cpu.a", "high", None)]
    await asyncio.sleep(2 * 3600)
    assert daemon.alerts[1:] == [("cpu.a", "high", "back to normal")]


@in_a_daemon
async def test_an_incident_that_outlasts_a_gap_stays_one_alert(daemon, server):
    server.value_of = noise((300, math.inf))
    await daemon.start(FEED)
    await asyncio.sleep(600)
    await daemon.start(FEED, after=5 * 3600)
    assert daemon.publisher.streams_awaiting_history == 2
    await asyncio.sleep(600)
    assert (daemon.alerts, daemon.publisher.streams_awaiting_history) == ([("cpu.a", "high", None)], 0)


@in_a_daemon
async def test_an_incident_that_is_found_before_the_gap_is_filled_stays_one_alert(daemon, server):
    server.value_of = noise((5 * 3600 + 590, math.inf))
    await daemon.start(FEED)
    await asyncio.sleep(600)
    await daemon.start(FEED, after=5 * 3600)
    assert (daemon.alerts, daemon.publisher.streams_awaiting_history) == ([("cpu.a", "high", None)], 2)
    await asyncio.sleep(600)
    assert (len(daemon.alerts), daemon.publisher.streams_awaiting_history) == (1, 0)
