"""Simulated runs of a daemon with feeds, each fault by itself, and proof that the promises can be seen to break."""

import math

import pytest

from crawler.exchange.embedded import engine, store
from crawler.exchange.feeds import prometheus
from crawler.exchange.feeds.csv_scan import Scan
from crawler.exchange.feeds.history_store import HistoryStore
from crawler.exchange.feeds.series_registry import SeriesRegistry
from crawler.exchange.feeds.web import WebFeed
from crawler.play.checkpoints import Checkpoints
from crawler.play.submitter import Submitter
from tests.faults.simulation.feed_day import FeedDay
from tests.faults.simulation.feed_storms import FAULTS


@pytest.mark.parametrize("seed", [1, 2, 4])
def test_the_promises_hold_through_storms(seed):
    day = FeedDay(seed).run()
    assert (day.broken, day.recoveries) == ([], 12)


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_alone(fault):
    assert not FeedDay(1, only=[fault]).run().broken


async def nothing(*arguments):
    pass


@pytest.mark.parametrize(
    ("owner", "name", "planted", "faults", "breach"),
    [
        (engine.Engine, "trim", lambda self, stream: None, ["crash"], "points stored"),
        (store, "RETENTION_SECONDS", -math.inf, ["start with less history"], "points stored"),
        (Scan, "_rotated_files", lambda scan, by_inode: [], ["crash", "new_file"], "rows lost"),
        (Checkpoints, "keep", lambda self, pipeline: None, ["reload with an exclusion"], "rows lost"),
        (prometheus.PrometheusFeed, "collect", WebFeed.collect, ["prometheus down"], "readings lost"),
        (HistoryStore, "is_awaited", lambda store, stream: False, ["prometheus slow"], "readings lost"),
        (SeriesRegistry, "_drop_absent", lambda *arguments: None, ["visiting_series"], "still followed"),
        (WebFeed, "without_secrets", lambda feed, text: text, ["prometheus 503"], "token leaked"),
        (Submitter, "submit", nothing, ["crash"], "not served"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_planted_bug_is_caught(monkeypatch, owner, name, planted, faults, breach):
    monkeypatch.setattr(owner, name, planted)
    assert any(line.startswith(breach) for line in FeedDay(1, only=faults).run().broken)
