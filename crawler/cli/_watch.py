"""The watcher's part of `crawler status`."""

import time
from typing import Any

import click

from crawler.cli._tables import print_table
from crawler.runtime.text import ago, band_text, distinct_numbers, duration, printable

FIRING_SHOWN = 20


def show_watch(watch: dict[str, Any], condition: str) -> None:
    firing = sum(alert["ended"] is None for alert in watch["alerts"])
    alerts = f"{firing:,} alert{'s' * (firing != 1)} firing" if firing else "no alert firing"
    click.secho(
        f"Watching {watch['streams']:,} stream{'s' * (watch['streams'] != 1)}, {alerts}: {condition}\n", bold=True
    )
    _show_alerts(watch["alerts"])
    if streams := watch["most_abnormal"]:
        horizons = [each["horizon"] for each in streams[0]["forecasts"]]
        rows = [
            (
                each["stream"],
                f"{each['score']:.2f}",
                *distinct_numbers(each["value"]),
                band_text(each["expected"]),
                *(band_text(forecast["quantiles"]) for forecast in each["forecasts"][: len(horizons)]),
                ago(each["time"]),
            )
            for each in streams
        ]
        title = f"The most abnormal streams (an alert starts at a score of 1; {_band_meaning(streams[0])})"
        print_table(
            title, ["stream", "score", "value", "expected", *(f"in {each}" for each in horizons), "as of"], rows
        )
    _show_limits(streams)


def show_watched_stream(stream: dict[str, Any]) -> None:
    (value,) = distinct_numbers(stream["value"])
    click.secho(f"{stream['stream']}: {value}, {ago(stream['time'])}; anomaly score {stream['score']:.2f}", bold=True)
    labels = ", ".join(f"{name}={text!r}" for name, text in stream["labels"].items())
    click.echo(printable(labels) + "\n" * bool(labels))
    _show_alerts(stream["alerts"])
    named = [("expected now", stream["expected"])] if stream["expected"] else []
    named += [(f"in {each['horizon']}", each["quantiles"]) for each in stream["forecasts"]]
    rows = [(name, *distinct_numbers(*quantiles.values())) for name, quantiles in named]
    print_table("Quantiles", ["", *(f"{100 * float(level):g}%" for level in named[0][1])], rows)
    _show_limits([stream])


def _show_alerts(alerts: list[dict[str, Any]]) -> None:
    if firing := [each for each in alerts if each["ended"] is None]:
        rows = [(each["stream"], each["kind"], each["summary"], ago(each["started"])) for each in firing[:FIRING_SHOWN]]
        cut = f" (the newest {FIRING_SHOWN}; --json has all)" if len(firing) > FIRING_SHOWN else ""
        print_table(f"Firing{cut}", ["stream", "kind", "summary", "began"], rows, words=3)
    if resolved := [each for each in alerts if each["ended"] is not None]:
        ended = [
            (x["stream"], x["summary"], x["outcome"], duration(x["ended"] - x["started"]), ago(x["ended"]))
            for x in resolved
        ]
        print_table("Resolved", ["stream", "summary", "outcome", "lasted", "ended"], ended, words=3)


def _show_limits(streams: list[dict[str, Any]]) -> None:
    rows = [
        (
            each["stream"],
            f"{limit['side']} {limit['limit']:g}",
            *(_wait(limit, key) for key in ("earliest", "likely", "latest")),
        )
        for each in streams
        for limit in each["limits"]
    ]
    if rows:
        print_table("Time to the limit", ["stream", "limit", "earliest", "likely", "latest"], rows, words=2)


def _wait(limit: dict[str, Any], key: str) -> str:
    if limit[key] is None:
        return f"over {duration(max(limit['searched_until'] - time.time(), 0))}"
    return duration(wait) if (wait := limit[key] - time.time()) > 0 else "now"


def _band_meaning(stream: dict[str, Any]) -> str:
    levels = [100 * float(level) for level in stream["forecasts"][0]["quantiles"]]
    return f"medians, with the {levels[0]:g}% and {levels[-1]:g}% quantiles"
