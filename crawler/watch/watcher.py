"""The watcher: it follows the watched streams' forecasts, and raises and resolves their alerts."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cache

import numpy as np

from crawler.exchange.interface import Listing, StreamFacts
from crawler.forecasting.anomalies import Criteria
from crawler.forecasting.pipeline import Pipeline
from crawler.game.forecast import Forecast
from crawler.runtime.clock import Clock
from crawler.runtime.database import Database
from crawler.runtime.jobs import Job
from crawler.runtime.settings import matches
from crawler.watch.alerts import Alert, AlertLog
from crawler.watch.conditions import SWITCHED_OFF, review_anomaly, review_limit, silence_alert
from crawler.watch.settings import AlertRule, Deviation, WatchSettings
from crawler.watch.stream import MIN_SILENT_POINTS, WatchedStream

REVIEW_SECONDS = 5.0
MAX_PAUSE_SECONDS = 60.0
"""If reviews come this much late, it was we who were asleep, and the streams' silence counts afresh."""
GRACE_SECONDS = 300.0
"""After a start, the streams have this long to appear before their alerts are ended."""
GONE = "the stream is no longer watched"


class Watcher:
    """The keeper of the watched streams and their alerts. `is_followed` says whether the crawler has a stream."""

    def __init__(
        self, settings: WatchSettings, clock: Clock, database: Database, is_followed: Callable[[str], bool]
    ) -> None:
        self.streams: dict[str, WatchedStream] = {}
        """By name, without `.json`."""
        self.alerts = AlertLog(database)
        self.on_update: list[Callable[[WatchedStream], None]] = []
        self.settings, self._levels = settings, np.array(settings.levels)
        self._clock, self._is_followed = clock, is_followed
        self._started = self._awake_since = self._reviewed_at = clock.now()
        self._feeds_seen_at: dict[str | None, float] = {}
        self._feeds_resumed_at: dict[str | None, float] = {}
        """For each query, when its latest point came, and its first after a pause of all its series."""

    def adopt(self, settings: WatchSettings) -> None:
        """Watch by new settings. Each stream is listed again at its next forecast if its quantiles are outdated."""
        before, self.settings, self._levels = self.settings, settings, np.array(settings.levels)
        if (before.levels, before.include) != (settings.levels, settings.include):
            self.streams.clear()
            self._started = self._clock.now()
        for stream in self.streams.values():
            stream.adopt(settings.rule_for(stream.name, stream.labels))

    def is_starting(self) -> bool:
        """Whether a stream that is not listed may yet have its first turn."""
        return self._clock.now() < self._started + GRACE_SECONDS

    def watches(self, name: str, listing: Listing) -> bool:
        return listing.own or (bool(self.settings.include) and matches(name, self.settings.include))

    def criteria(self, name: str, listing: Listing) -> Criteria | None:
        """What the stream's detector counts as an incident, or None if the stream is not watched."""
        if not self.watches(name, listing):
            return None
        return _criteria(self.settings.rule_for(name, dict(listing.facts.labels)))

    def record(self, facts: StreamFacts, pipeline: Pipeline, forecasts: Sequence[Forecast]) -> None:
        """Take a watched stream's forecasts for its horizons and steps, and review its alerts."""
        name, now, alerts = pipeline.series.name.removesuffix(".json"), self._clock.now(), self.alerts
        if (stream := self.streams.get(name)) is None:
            rule = self.settings.rule_for(name, dict(facts.labels))
            stream = self.streams[name] = WatchedStream(name, pipeline.series.name, facts, rule, pipeline)
        stream.facts, stream.pipeline = facts, pipeline
        stream.update(forecasts, self._levels, now)
        if facts.is_discovered and stream.seen_at > (before := self._feeds_seen_at.get(facts.feed, -math.inf)):
            self._feeds_seen_at[facts.feed] = stream.seen_at
            if stream.seen_at > before + 2 * stream.gap:
                self._feeds_resumed_at[facts.feed] = stream.seen_at
        for subject in (name, facts.feed or name) if alerts.firing else ():
            # After a restart the stored points come again, and they end no silence.
            if (silence := alerts.firing.get((subject, "silence"))) and stream.time > silence.last_point:
                alerts.resolve(subject, "silence", now, "values have resumed")
        review_anomaly(stream, alerts)
        review_limit(stream, "above", alerts)
        review_limit(stream, "below", alerts)
        for callback in self.on_update:
            callback(stream)

    def job(self, interval_scale: float = 1.0) -> Job:
        """The job that finds silent streams, and lets go of those that are no longer followed."""
        every = REVIEW_SECONDS * interval_scale

        async def review() -> None:
            now = self._clock.now()
            if not 0 <= now - self._reviewed_at <= every + MAX_PAUSE_SECONDS * self._clock.speed:
                self._awake_since = now
            self._reviewed_at = now
            self._review(now)

        return Job("watch", review, every, due=lambda: -math.inf if self.streams or self.alerts.firing else math.inf)

    def _review(self, now: float) -> None:
        """Pass over the streams once, and look closely only at those that have gone or may be silent."""
        is_followed, gone, quiet = self._is_followed, set(), []
        for stream in self.streams.values():
            if not is_followed(stream.full_name):
                gone.add(stream.name)
            elif now > stream.may_be_quiet_until:
                quiet.append(stream)
        for name in gone:
            del self.streams[name]
        self._end_orphaned_alerts(gone, now)
        self._find_silence(quiet, now)

    def _end_orphaned_alerts(self, gone: Collection[str], now: float) -> None:
        """End the alerts that belong to no watched stream, nor to the feed of one."""
        orphans = [(name, topic) for name, topic in self.alerts.firing if name not in self.streams]
        feeds = {each.facts.feed for each in self.streams.values()} if orphans else set()
        for name, topic in orphans:
            if name not in feeds and (name in gone or not self.is_starting()):
                self.alerts.resolve(name, topic, now, GONE)

    def _find_silence(self, quiet: Sequence[WatchedStream], now: float) -> None:
        sizes = cache(lambda: Counter(each.facts.feed for each in self.streams.values() if each.facts.is_discovered))
        for stream in quiet:
            feed, firing = stream.facts.feed, self.alerts.firing
            if (stream.name, "silence") in firing:
                if not stream.rule.silence:
                    self.alerts.resolve(stream.name, "silence", now, SWITCHED_OFF)
            elif (feed, "silence") not in firing:
                since = stream.may_be_quiet_until = self._silence_deadline(stream, now)
                if now <= since:
                    continue
                alert = silence_alert(stream, since)
                if feed and sizes()[feed] > 1 and self._feeds_seen_at[feed] < stream.seen_at + 1.5 * stream.gap:
                    # The whole query has stopped, which is one incident.
                    newest = max(each.time for each in self.streams.values() if each.facts.feed == feed)
                    summary = f"{alert.summary}, for any of its {sizes()[feed]:,} series"
                    alert = Alert(feed, "silence", "silent", since, newest, summary, alert.severity)
                self.alerts.fire(alert)

    def _silence_deadline(self, stream: WatchedStream, now: float) -> float:
        """When the stream's silence becomes an incident, or an earlier time that is still to come.

        Only the time in which we could hear it counts.
        """
        wanted = stream.rule.silence
        start = max(stream.seen_at, self._awake_since, self._feeds_resumed_at.get(stream.facts.feed, -math.inf))
        if wanted is False:
            return math.inf
        if wanted is not True:
            return start + wanted.mean_seconds
        earliest = start + MIN_SILENT_POINTS * stream.gap
        return earliest if now <= earliest else start + stream.allowed_silence()


def _criteria(rule: AlertRule) -> Criteria:
    least = rule.min_deviation or Deviation()
    return Criteria(
        math.sqrt(rule.sensitivity),  # the thresholds are only twice the noise's peaks
        {"both": 0.0, "up": 1.0, "down": -1.0}[rule.direction],
        least.absolute if rule.anomalies else math.inf,  # or a jump would hide the freeze that follows it
        least.relative,
        rule.resolve_after.mean_seconds if rule.resolve_after else 0.0,
        rule.accept_after.mean_seconds if rule.accept_after else 0.0,
        float(rule.frozen),
    )
