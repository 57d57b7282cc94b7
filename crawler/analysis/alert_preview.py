"""The alerts that a backtest would have raised."""

import csv
import io
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from crawler.files import Recording
from crawler.game.names import stem_of
from crawler.play.context import Plan
from crawler.runtime.text import escape_formula
from crawler.watch.alerts import Alert
from strategies.calendars import LATENCY


def watching_everything(plan: Plan) -> Plan:
    """The plan with every stream watched, but not forecast at the watcher's horizons, on which no alert depends."""
    return replace(plan, watch=plan.watch.model_copy(update={"include": ("*",), "horizons": ()}))


def alert_rows(
    alerts: Iterable[Alert], recordings: Mapping[str, Recording], names: Mapping[str, str]
) -> list[dict[str, Any]]:
    """Each alert as JSON, with its `series` and its `end`. `recordings` and `names` are by stream.

    An alert that is still firing ends with its recording. The end of a recording is no silence.
    """
    rows = []
    for alert in alerts:
        stream = f"{alert.stream}.json"
        if stream in recordings and alert.started <= (last := float(recordings[stream].times[-1])) + 2 * LATENCY:
            end = max(last, alert.started) if alert.ended is None else alert.ended
            rows.append({"series": names.get(stream) or stem_of(stream), "end": end} | alert.as_json())
    return sorted(rows, key=lambda row: (row["series"], row["started"]))


def alerts_csv(rows: Iterable[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["stream", "start", "end"])
    writer.writerows((escape_formula(row["series"]), f"{row['started']:.15g}", f"{row['end']:.15g}") for row in rows)
    return text.getvalue()
