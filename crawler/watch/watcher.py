"""The watcher: it follows the watched streams' forecasts, and raises and resolves their alerts."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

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
            stream = self.streams[name] = WatchedStream(name, facts, rule, pipeline)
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
            self._drop_gone(now)
            self._find_silence(now)

        return Job("watch", review, every, due=lambda: -math.inf if self.streams or self.alerts.firing else math.inf)

    def _drop_gone(self, now: float) -> None:
        gone = {name for name, each in self.streams.items() if not self._is_followed(each.pipeline.series.name)}
        for name in gone:
            del self.streams[name]
        feeds = {each.facts.feed for each in self.streams.values()} if self.alerts.firing else set()
        for name, topic in list(self.alerts.firing):
            if name not in self.streams and name not in feeds and (name in gone or not self.is_starting()):
                self.alerts.resolve(name, topic, now, GONE)

    def _find_silence(self, now: float) -> None:
        sizes = Counter(each.facts.feed for each in self.streams.values() if each.facts.is_discovered)
        for stream in self.streams.values():
            feed, firing = stream.facts.feed, self.alerts.firing
            if (stream.name, "silence") in firing:
                if not stream.rule.silence:
                    self.alerts.resolve(stream.name, "silence", now, SWITCHED_OFF)
            elif (feed, "silence") not in firing and (since := self._silent_since(stream, now)) is not None:
                alert = silence_alert(stream, since)
                if feed and sizes[feed] > 1 and self._feeds_seen_at[feed] < stream.seen_at + 1.5 * stream.gap:
                    # The whole query has stopped, which is one incident.
                    newest = max(each.time for each in self.streams.values() if each.facts.feed == feed)
                    summary = f"{alert.summary}, for any of its {sizes[feed]:,} series"
                    alert = Alert(feed, "silence", "silent", since, newest, summary, alert.severity)
                self.alerts.fire(alert)

    def _silent_since(self, stream: WatchedStream, now: float) -> float | None:
        """When the stream's silence became an incident, if it has. Only the time in which we could hear it counts."""
        wanted = stream.rule.silence
        start = max(stream.seen_at, self._awake_since, self._feeds_resumed_at.get(stream.facts.feed, -math.inf))
        if wanted is False or (wanted is True and now - start <= MIN_SILENT_POINTS * stream.gap):
            return None
        allowed = stream.allowed_silence() if wanted is True else wanted.mean_seconds
        return start + allowed if now > start + allowed else None


def _criteria(rule: AlertRule) -> Criteria:
    least = rule.min_deviation or Deviation()
    return Criteria(
        math.sqrt(rule.sensitivity),  # the thresholds are only twice the noise's peaks
        {"both": 0.0, "up": 1.0, "down": -1.0}[rule.direction],
        least.absolute,
        least.relative,
        rule.resolve_after.mean_seconds if rule.resolve_after else 0.0,
        rule.accept_after.mean_seconds if rule.accept_after else 0.0,
        float(rule.frozen),
    )
