"""When a watched stream's alerts start and end, and what they say."""

import math

from crawler.forecasting.crossing import Side
from crawler.runtime.text import distinct_numbers, duration
from crawler.watch.alerts import Alert, AlertLog, Topic
from crawler.watch.stream import WatchedStream

RECOVERED, ACCEPTED = "back to normal", "accepted as the new normal"
SWITCHED_OFF = "its rule was changed"
CLEAR_MARGIN = 1.5
"""A limit's alert ends once the crossing is this many times `warn_within` away, so that it does not flap."""
CLEAR_POINTS = 10
"""And once the last so many values are all inside the limit."""
TRUSTED_SPANS = 10
"""A crossing raises no alert while it is further off than this many times the stream's history."""


def review_anomaly(stream: WatchedStream, alerts: AlertLog) -> None:
    verdict, rule, firing = stream.verdict, stream.rule, alerts.firing.get((stream.name, "anomaly"))
    is_wanted = rule.frozen if verdict.kind == "frozen" else rule.anomalies
    if not (verdict.kind and is_wanted):
        if firing:
            outcome = SWITCHED_OFF if verdict.kind else ACCEPTED if verdict.was_accepted else RECOVERED
            alerts.resolve(stream.name, "anomaly", stream.time, outcome)
    elif not firing and verdict.seconds >= (rule.min_duration.mean_seconds if rule.min_duration else 0):
        assert stream.expected is not None
        low, high = stream.expected.item(0), stream.expected.item(-1)
        expected = min(max(verdict.expected, low), high)
        value, usual, start, end = distinct_numbers(stream.value, expected, low, high)
        came = {"frozen": f"has been {value} for {duration(verdict.frozen_seconds)}, though it usually moves"}
        came["erratic"] = f"is swinging more than usual, and is {value}"
        if low <= stream.value <= high:  # no one point is odd
            came |= {kind: f"has stayed {kind}, and is {value}" for kind in ("high", "low")}
        summary = f"{came.get(verdict.kind, f'is {value}')}; expected {usual}"
        summary += f" ({start} to {end})" if start != end else ""
        alert = _alert(stream, "anomaly", verdict.kind, stream.time, summary)
        alert.expected, alert.low, alert.high = expected, low, high
        alerts.fire(alert)


def review_limit(stream: WatchedStream, side: Side, alerts: AlertLog) -> None:
    limit, crossing, within = stream.limits.get(side), stream.crossings.get(side), stream.rule.warn_within.mean_seconds
    if limit is None:
        alerts.resolve(stream.name, side, stream.time, SWITCHED_OFF)
        return
    wait = crossing.likely - stream.time if crossing else math.inf
    if (stream.name, side) in alerts.firing:
        recent = stream.pipeline.series.values[-CLEAR_POINTS:]
        if wait > CLEAR_MARGIN * within and (recent.max() < limit if side == "above" else recent.min() > limit):
            alerts.resolve(stream.name, side, stream.time, "the limit is no longer near")
    elif (
        crossing and wait <= min(within, _trusted_reach(stream)) and (wait > 0 or _has_stayed_past(stream, side, limit))
    ):
        value, shown = distinct_numbers(stream.value, limit)
        summary = f"is {value}, at or {side} its limit of {shown}"
        if wait > 0:
            latest = crossing.latest - stream.time
            span = f"at the earliest in {duration(max(crossing.earliest - stream.time, 0))}"
            span += f", at the latest in {duration(latest)}" if latest < math.inf else ""
            summary = f"is {value}, and will likely reach {shown} in {duration(wait)} ({span})"
        alerts.fire(_alert(stream, side, "limit", stream.time, summary))


def silence_alert(stream: WatchedStream, since: float) -> Alert:
    quiet, gap = since - stream.seen_at, stream.pipeline.gap or stream.facts.period
    usual = f"; expected one every {duration(gap)}" if gap else ""
    return _alert(stream, "silence", "silent", since, f"has had no value for {duration(quiet)}{usual}")


def _trusted_reach(stream: WatchedStream) -> float:
    series = stream.pipeline.series
    return TRUSTED_SPANS * series.count * (stream.pipeline.gap or 0.0)


def _has_stayed_past(stream: WatchedStream, side: Side, limit: float) -> bool:
    """Whether the values have been past the limit for the rule's least duration."""
    series, least = stream.pipeline.series, stream.rule.min_duration
    first = series.times.searchsorted(stream.time - (least.mean_seconds if least else 0), side="right") - 1
    recent = series.values[max(first, 0) :]
    is_known = first >= 0 or series.count > len(series.values)
    return bool(is_known and (recent.min() >= limit if side == "above" else recent.max() <= limit))


def _alert(stream: WatchedStream, topic: Topic, kind: str, started: float, summary: str) -> Alert:
    severity = stream.rule.severity
    return Alert(stream.name, topic, kind, started, stream.time, summary, severity, stream.labels, stream.value)
