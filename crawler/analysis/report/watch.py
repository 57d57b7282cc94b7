"""The watcher's part of the live report."""

import sqlite3
from collections.abc import Iterator
from typing import Any

from crawler.analysis.table import Table, utc_time
from crawler.runtime.queries import Rows
from crawler.runtime.text import band_text, distinct_numbers, duration
from crawler.watch.alerts import MAX_RESOLVED, read_alerts
from crawler.watch.records import read_charts

FIRING_SHOWN, RESOLVED_SHOWN = 100, 20


def watch_section(connection: sqlite3.Connection, watch: dict[str, Any]) -> dict[str, Any]:
    """The content of watch.html, given the watcher's part of the status."""
    alerts, streams = read_alerts(connection, MAX_RESOLVED), watch["most_abnormal"]
    firing = [each for each in alerts if each["ended"] is None]
    resolved = [each for each in alerts if each["ended"] is not None]
    return {
        "title": f"Watching {watch['streams']:,} stream{'s' * (watch['streams'] != 1)}",
        "facts": {
            "Streams": f"{watch['streams']:,}",
            "Alerts firing": f"{len(firing):,}",
            "Alerts resolved": f"{len(resolved):,}{'+' * (len(resolved) == MAX_RESOLVED)}",
        },
        "incidents": list(_incidents(firing, resolved)),
        "streams": [*_most_abnormal(streams), *_limits(streams)],
        "charts": [
            (chart, [each for each in alerts if each["stream"] == chart["stream"]]) for chart in read_charts(connection)
        ],
    }


def _incidents(firing: Rows, resolved: Rows) -> Iterator[Table]:
    def start(alert: dict[str, Any]) -> tuple[str, ...]:
        return _named(alert), utc_time(alert["started"]), alert["kind"], alert["summary"]

    def cut(alerts: Rows, shown: int) -> str:
        return f"These are the newest {shown} of {len(alerts):,}." if len(alerts) > shown else ""

    headings = ["stream", "began", "kind", "summary"]
    if firing:
        rows = [(*start(each), each["severity"]) for each in firing[:FIRING_SHOWN]]
        yield Table("Firing", [*headings, "severity"], rows, 5, cut(firing, FIRING_SHOWN))
    if resolved:
        rows = [(*start(x), x["outcome"], duration(x["ended"] - x["started"])) for x in resolved[:RESOLVED_SHOWN]]
        yield Table("Resolved", [*headings, "outcome", "lasted"], rows, 5, cut(resolved, RESOLVED_SHOWN))


def _most_abnormal(streams: Rows) -> Iterator[Table]:
    if not streams:
        return
    horizons = [each["horizon"] for each in streams[0]["forecasts"]]
    levels = [100 * float(level) for level in streams[0]["forecasts"][0]["quantiles"]]
    rows = []
    for each in streams:
        forecasts = {own["horizon"]: own["quantiles"] for own in each["forecasts"]}
        now = _named(each), utc_time(each["time"]), f"{each['score']:.2f}", *distinct_numbers(each["value"])
        rows.append((*now, band_text(each["expected"]), *(band_text(forecasts.get(horizon)) for horizon in horizons)))
    yield Table(
        "The most abnormal streams",
        ["stream", "as of", "score", "value", "expected", *(f"in {each}" for each in horizons)],
        rows,
        2,
        f"An alert starts at a score of 1. These are medians, with the {levels[0]:g}% and {levels[-1]:g}% quantiles.",
    )


def _limits(streams: Rows) -> Iterator[Table]:
    def when(limit: dict[str, Any], key: str) -> str:
        return f"after {utc_time(limit['searched_until'])}" if limit[key] is None else utc_time(limit[key])

    keys = ("earliest", "likely", "latest")
    rows = [
        (_named(each), f"{limit['side']} {limit['limit']:g}", *(when(limit, key) for key in keys))
        for each in streams
        for limit in each["limits"]
    ]
    if rows:
        note = "The times by which the chance of being past it is 5%, 50% and 95%."
        yield Table("When each limit is reached", ["stream", "limit", *keys], rows, 2, note)


def _named(record: dict[str, Any]) -> str:
    labels = ", ".join(f"{name}={text}" for name, text in record["labels"].items() if name != "__name__")
    return f"{record['stream']} ({labels})" if labels else record["stream"]
