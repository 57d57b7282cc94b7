"""The daemon's health, for `crawler status`, systemd and the health endpoint."""

import time
from collections import Counter, deque
from collections.abc import Callable, Collection
from typing import Any

from crawler.analysis.problem_log import ProblemLog
from crawler.exchange.feeds.publisher import FeedStatus
from crawler.play.crawler import Crawler
from crawler.runtime.database import Database
from crawler.runtime.jobs import Job
from crawler.runtime.text import duration

CHECK_SECONDS = 2.0
STUCK_SECONDS = 60.0
STUCK = "the loop is not making progress"
SILENT_PERIODS, MIN_SILENCE_SECONDS = 3, 60.0
FINDINGS = ("surprise", "alert_firing")
"""Warnings about the streams, which are no faults of the daemon."""


class HealthMonitor:
    """A monitor that notices a stuck or late loop and a silent exchange or feed, and stores a pulse and faults."""

    def __init__(self, crawler: Crawler, database: Database, feeds: Collection[FeedStatus] = ()) -> None:
        self._feeds = feeds
        self._snapshot, self._database, self._problems = crawler.snapshot, database, ProblemLog(database)
        self.warnings: Counter[str] = Counter()
        """How often each warning or error has happened since the start."""
        self.checks: list[Callable[[], str | None]] = []
        """Other parts' callbacks, each of which gives its trouble, if it has any."""
        self._last = self._snapshot()
        self._heartbeat_at = self._answered_at = time.monotonic()
        self._late_turns = deque([0], maxlen=round(60 / CHECK_SECONDS) + 1)

    def job(self) -> Job:
        async def run() -> None:
            self.check()

        return Job("health", run, CHECK_SECONDS, wall_clock=True)

    def is_stuck(self) -> bool:
        """Whether the loop has stopped, which is the one trouble that a restart can cure."""
        return time.monotonic() - self._heartbeat_at >= STUCK_SECONDS

    def trouble(self) -> str | None:
        """What keeps the daemon from playing, or its forecasts from being fresh, if anything does."""
        if self.is_stuck():
            return STUCK
        if time.monotonic() - self._answered_at >= STUCK_SECONDS:
            return "the exchange is not answering"
        if not (snapshot := self._snapshot()).account:
            return "the exchange has yet to answer"
        if late := snapshot.progress.late_streams:
            return f"it is overloaded: {late:,} of {len(snapshot.streams):,} streams have waited too long for a turn"
        if silent := self.silent_feeds():
            name = max(silent, key=silent.__getitem__)
            others = f", and {len(silent) - 1} more are silent" if len(silent) > 1 else ""
            return f"the feed {name} has given no value for {duration(silent[name])}{others}"
        return next(filter(None, (check() for check in self.checks)), None)

    def silent_feeds(self) -> dict[str, float]:
        """For how long each overdue feed has given no value. One whose period is unknown counts only if it fails."""
        now, silent = self._snapshot().time, {}
        for feed in self._feeds:
            silence = now - (feed.last_success or feed.started_at)
            if (feed.period or feed.error) and silence > max(SILENT_PERIODS * (feed.period or 0), MIN_SILENCE_SECONDS):
                silent[feed.name] = silence
        return silent

    def check(self, running: bool = True) -> None:
        snapshot, now = self._snapshot(), time.monotonic()
        if snapshot.progress.heartbeats != self._last.progress.heartbeats:
            self._heartbeat_at = now
        if snapshot.account is not self._last.account:
            self._answered_at = now
        self._last = snapshot
        self._problems.set_ignored(snapshot.ignored)
        self._late_turns.append(snapshot.progress.late_turns)
        late = self._late_turns[-1] - self._late_turns[0]
        self._database.note("pulse", {"running": running, "trouble": self.trouble(), "late": late, "time": time.time()})

    def record_warning(self, event: dict[str, Any]) -> None:
        """Count a warning or error that was logged."""
        self.warnings[event["event"]] += event.get("count", 1)
        if event["event"] not in FINDINGS:
            self._problems.record_fault(event)
