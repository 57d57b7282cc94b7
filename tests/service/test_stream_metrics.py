"""The watched streams' series, as prometheus_client's parser reads them."""

import asyncio
import json
import math
import random

import pytest
from prometheus_client.parser import text_string_to_metric_families

from crawler.config import Config
from crawler.service import stream_metrics
from crawler.service.stream_metrics import StreamMetrics, json_parts
from crawler.watch.labels import OURS, exported_labels
from tests.exchange.feeds.daemon import ALWAYS, FEED, in_a_daemon
from tests.support import START

ODD = 'a"b\\n\n%s é}'
SHORT = FEED | {"history_days": 0.04}


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(stream_metrics, "STREAMS_PER_PART", 2)


def scraped(parts):
    """Values by the metric's name, the series' `pod` and the values of the further labels."""
    families, values = list(text_string_to_metric_families(b"".join(parts).decode())), {}
    assert len(families) == len({family.name for family in families})
    for sample in (sample for family in families for sample in family.samples):
        further = (value for name, value in sample.labels.items() if name not in ("stream", "feed", "pod"))
        key = sample.name.removeprefix("crawler_"), sample.labels["pod"], *further
        assert key not in values
        values[key] = sample.value
    return values


def watch(daemon, **settings):
    daemon.crawler.adopt(Config.model_validate({"strategies": [{"use": ["last"]}], "watch": settings}).plan())


@in_a_daemon
async def test_the_text_and_the_json_give_each_streams_forecasts(daemon, server):
    server.pods = dict.fromkeys([ODD, "b", "c"], ALWAYS)
    await daemon.start(SHORT)
    watch(daemon, horizons=["5m", "1h"], levels=[0.1, 0.9], alerts=[{"match": "cpu.b", "above": 10, "below": -1e9}])
    await asyncio.sleep(130)
    watcher, now = daemon.crawler.watcher, daemon.clock.now()
    values, listed = scraped(StreamMetrics(watcher).parts(now)), json.loads(b"".join(json_parts(watcher, now, ())))
    assert sorted(each["labels"]["pod"] for each in listed["streams"]) == sorted(server.pods)
    for each in listed["streams"]:
        pod = each["labels"]["pod"]
        assert values["value", pod] == each["value"] == server.value_of(pod, values["value_timestamp_seconds", pod])
        assert values["alerting", pod] == len(each["alerts"]) == (pod == "b")
        for level in ("0.1", "0.5", "0.9"):
            assert values["expected", pod, level] == each["expected"][level]
            for horizon, forecast in zip(("5m", "1h"), each["forecasts"], strict=True):
                assert values["forecast", pod, horizon, level] == forecast["quantiles"][level]
    assert (values["limit", "b", "above"], values["alert", "b", "limit", "warning", "above"]) == (10, 1)
    crossings = [values["limit_crossing_timestamp_seconds", "b", side, "likely"] for side in ("above", "below")]
    assert crossings == [values["value_timestamp_seconds", "b"], math.inf]
    matched = json.loads(b"".join(json_parts(watcher, now, ("*.c", "none"))))
    assert [each["stream"] for each in matched["streams"]] == ["cpu.c"]


@in_a_daemon
async def test_a_stale_stream_has_no_forecast(daemon, server):
    server.pods["b"] = (0, START + 10)
    await daemon.start(SHORT)
    await asyncio.sleep(200)
    watcher, now = daemon.crawler.watcher, daemon.clock.now()
    values = scraped(StreamMetrics(watcher).parts(now))
    assert {name for name, pod, *_ in values if pod == "b"} == {"value_timestamp_seconds", "alerting"}
    assert ("forecast", "a", "7d", "0.5") in values
    assert [each["stale"] for each in json.loads(b"".join(json_parts(watcher, now, ())))["streams"]] == [False, True]


@in_a_daemon
async def test_a_reload_in_the_middle_of_a_reply_mislabels_nothing(daemon, server):
    server.pods = dict.fromkeys("abcd", ALWAYS)
    await daemon.start(SHORT)
    await asyncio.sleep(70)
    metrics, now = StreamMetrics(daemon.crawler.watcher), daemon.clock.now()
    before, parts = scraped(metrics.parts(now)), metrics.parts(now)
    first = next(parts)
    watch(daemon, levels=[0.25], horizons=["2h"])
    await asyncio.sleep(60)
    values = scraped([first, *parts])
    assert values.items() <= before.items()
    assert {pod for _, pod, *_ in values} == {"a", "b"}


def test_labels_that_clash_are_renamed_and_none_is_lost():
    own = {"__name__": "up", "job": "j", "stream": "stdout", "k8s.pod": "p", "k8s_pod": "q"}
    expected = {"metric": "up", "job": "j", "exported_stream": "stdout", "exported_k8s_pod": "p", "k8s_pod": "q"}
    assert exported_labels(own) == expected
    rng, names = random.Random(0), ["__name__", "metric", "feed", "exported_feed", "a.b", "a-b", "a_b", "9", "é", "__x"]
    for _ in range(200):
        renamed = exported_labels(own := {name: name for name in rng.sample(names, 6)})
        assert sorted(renamed.values()) == sorted(own)
        assert all(name.isascii() and name.isidentifier() and name[:2] != "__" for name in renamed)
        assert not OURS & renamed.keys()
