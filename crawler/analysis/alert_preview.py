"""The alerts that a backtest would have raised, as CSV."""

import csv
import io
from collections.abc import Iterable, Mapping
from dataclasses import replace

from crawler.play.context import Plan
from crawler.runtime.text import escape_formula
from crawler.watch.alerts import Alert

AlertRow = tuple[str, float, float]
"""A series' name, and its alert's start and end in epoch seconds."""


def watching_everything(plan: Plan) -> Plan:
    return replace(plan, watch=plan.watch.model_copy(update={"include": ("*",)}))


def alert_rows(alerts: Iterable[Alert], names: Mapping[str, str], end: float) -> list[AlertRow]:
    """A row for each alert, under its series' own name. `names` is by stream; one still firing ends at `end`."""
    return [
        (names[f"{alert.stream}.json"], alert.started, max(end, alert.started) if alert.ended is None else alert.ended)
        for alert in {alert.id: alert for alert in alerts}.values()
        if f"{alert.stream}.json" in names
    ]


def alerts_csv(rows: Iterable[AlertRow]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["stream", "start", "end"])
    writer.writerows((escape_formula(name), f"{start:.15g}", f"{end:.15g}") for name, start, end in sorted(rows))
    return text.getvalue()
