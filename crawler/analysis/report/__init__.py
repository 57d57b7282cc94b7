"""The HTML report: one self-contained file, with no script, font or request."""

import base64
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2

from crawler.analysis.report import charts
from crawler.analysis.report.watch import watch_section
from crawler.analysis.report_data import ReportData, read_report_data
from crawler.analysis.status import player_status
from crawler.game.names import stem_of
from crawler.runtime.database import reading
from crawler.runtime.text import printable
from strategies.z_streams import z_dimension

HORIZONS_SHOWN = 10
MAX_PANELS = 6
MAX_SERIES = 24
"""With more, the table of each series' scores is left to the terminal."""


def live_report(folder: Path) -> str:
    """The HTML page for a state folder."""
    with reading(folder) as connection:
        status, data = player_status(connection, folder, HORIZONS_SHOWN), read_report_data(connection)
        watch = status["watch"] and watch_section(connection, status["watch"])
    player = f"{status['name']} on {status['url'] or 'the embedded exchange'}"
    facts = {
        "Balance": f"{status['balance']:+,.1f}",
        "Rank": "{rank} of {players}".format(**status) if status["rank"] else "-",
        "Skill": f"{status['skill']:+,.1f}",
        "Subsidy": f"{status['subsidy']:+,.1f}",
        "Streams": f"{status['streams']:,}",
        "Settlements": f"{status['settlements']:,}",
    }
    if status["relative_crps"] is not None:
        facts["CRPS over the crowd's"] = f"{status['relative_crps']:.3f}"
    return _page(
        data,
        None,
        {},
        title=watch["title"] if watch else player,
        watch=watch,
        player=player if watch and status["streams"] else None,
        subtitle=time.strftime("As of %Y-%m-%d %H:%M UTC", time.gmtime(status["seen_at"])),
        us=status["name"],
        facts=facts,
        live=True,
        plays_game=True,
        **{key: status[key] for key in ("best", "worst", "not_playing", "faults")},
    )


def backtest_report(result: dict[str, Any], data: ReportData) -> str:
    """The HTML page for the `result` of a backtest."""
    from crawler.analysis import backtest_tables as tables
    from crawler.analysis.backtest_run import PLAYER

    leads = tables.shown_leads(result)
    labels = {row.get("delay", row["label"]): row["label"] for row in leads}
    horizons = [
        row | {"skill": row["winnings"], "strategy": max(row["weights"], key=row["weights"].get, default=None)}
        for row in sorted(result["horizons"], key=lambda row: -row["winnings"])
        if row["delay"] in labels
    ]
    balances, facts = result["balances"], {}
    if result["delays"]:
        facts["Balance"] = f"{balances[PLAYER]:+,.1f}"
        facts["Rank"] = f"{list(balances).index(PLAYER) + 1} of {len(balances)}"
        facts["Settlements"] = f"{sum(row['settlements'] for row in result['delays']):,}"
    facts["Series"] = f"{result['streams']:,}"
    facts["Forecasts scored"] = f"{sum(row['scored'] for row in [*result['delays'], *result['targets']]):,}"
    rows = [*result["horizons"], *(row for lead in result["targets"][:1] for row in lead["streams"])]
    return _page(
        data,
        labels,
        {row["stream"]: row["series"] for row in rows},
        title="Backtest",
        subtitle=f"Under {result['rules']} rules" if result["delays"] else f"Up to {leads[-1]['label']} ahead",
        us=PLAYER,
        facts=facts,
        plays_game=bool(result["delays"]),
        crashes=list(tables.crashes(result)),
        verdict=tables.verdict(result),
        comparisons=[*list(tables.comparison(result))[::-1], *tables.sweep(result)],
        alerts=list(tables.alerts(result)),
        scores=[*tables.by_lead(result), *(tables.by_series(result) if result["streams"] <= MAX_SERIES else ())],
        eras=list(tables.eras(result)),
        era_charts=[
            (panel["name"], scored[-1], tables.prediction_names(result))
            for panel in result["panels"][:MAX_PANELS]
            if (scored := [row for row in [*panel["delays"], *panel["targets"]][::-1] if len(row["eras"]) > 1])
        ],
        best=[row for row in horizons[:HORIZONS_SHOWN] if row["skill"] > 0],
        worst=[row for row in horizons[::-1][:HORIZONS_SHOWN] if row["skill"] < 0],
        panels=[panel for panel in result["panels"] if panel["autocorrelations"]][:MAX_PANELS],
        confidence=[
            own for row in leads if (own := [each for each in result["confidence"] if each["label"] == row["label"]])
        ],
        faults=tables.other_faults(result),
    )


def _page(data: ReportData, labels: dict[int | str, str] | None, names: dict[str, str], **content: Any) -> str:
    """`labels` chooses and names the leads that are drawn, and `names` renames streams."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    environment.filters["address"] = lambda svg: f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    environment.filters["series"] = lambda stream: names.get(stream) or stem_of(stream)
    environment.filters["ahead"] = lambda lead: labels[lead] if labels else f"{lead:,} s"
    drawn = labels or dict.fromkeys(sorted(data.calibration), "")
    traces = {
        name: replace(trace, fans={lead: trace.fans[lead] for lead in drawn if lead in trace.fans})
        for name, trace in sorted(data.traces.items())
    }
    with charts.style():
        return environment.get_template("page.html").render(
            charts=charts,
            data=data,
            calibration={lead: data.calibration[lead] for lead in drawn if lead in data.calibration},
            pairs={name: trace for name, trace in traces.items() if z_dimension(name) == 2},
            fans={name: trace for name, trace in traces.items() if z_dimension(name) != 2},
            **content,
        )


def _shown(value: Any) -> Any:
    if value is None or value == "nan":
        return "-"
    return printable(value) if type(value) is str else value
