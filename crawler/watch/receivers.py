"""The messages that a webhook and an Alertmanager get."""

import html
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from crawler.watch.alerts import Alert
from crawler.watch.labels import exported_labels

ALERT_NAMES = {"anomaly": "Anomaly", "silence": "Silence", "above": "LimitNear", "below": "LimitNear"}
EXPIRY_SECONDS = 900.0
"""Alertmanager ends an alert that it has not heard of for this long, which outlasts a restart."""
MAX_LINES = 10


def webhook_message(alerts: Sequence[Alert]) -> dict[str, Any]:
    """The alerts as they are, with a `text` for chat services."""
    lines = [
        f"FIRING {each.stream}: {each.summary}" if each.ended is None else f"RESOLVED {each.stream}: {each.outcome}"
        for each in alerts[:MAX_LINES]
    ]
    lines += [f"and {len(alerts) - MAX_LINES} more"] if len(alerts) > MAX_LINES else []
    # Chat services read <...> as links and mentions.
    return {"text": html.escape("\n".join(lines), quote=False), "alerts": [each.as_json() for each in alerts]}


def alertmanager_message(alerts: Sequence[Alert], now: float) -> list[dict[str, Any]]:
    """The body of Alertmanager's POST /api/v2/alerts."""
    return [
        {
            "labels": _labels(alert),
            "annotations": {"summary": alert.summary} | _numbers(alert),
            "startsAt": _iso(min(alert.started, now)),
            "endsAt": _iso(now + EXPIRY_SECONDS if alert.ended is None else min(alert.ended, now)),
        }
        for alert in alerts
    ]


def _labels(alert: Alert) -> dict[str, str]:
    labels = {"alertname": ALERT_NAMES[alert.topic], "stream": alert.stream, "kind": alert.kind}
    labels |= {"severity": alert.severity} | ({"side": alert.topic} if alert.kind == "limit" else {})
    return labels | exported_labels(alert.labels)


def _numbers(alert: Alert) -> dict[str, str]:
    numbers = {"value": alert.value, "expected": alert.expected, "low": alert.low, "high": alert.high}
    return {name: f"{number:.12g}" for name, number in numbers.items() if number is not None}


def _iso(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")
