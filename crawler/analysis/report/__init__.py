"""The HTML report: one self-contained file, with no script, font or request."""

import base64
import time
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from crawler.analysis.report import charts
from crawler.analysis.report_data import ReportData, read_report_data
from crawler.analysis.status import player_status
from crawler.runtime.database import reading
from crawler.runtime.text import printable
from strategies.z_streams import z_dimension

HORIZONS_SHOWN = 10
MAX_PANELS = 6


def live_report(folder: Path) -> str:
    """The HTML page for a state folder."""
    with reading(folder) as connection:
        status, data = player_status(connection, folder, HORIZONS_SHOWN), read_report_data(connection)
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
        title=f"{status['name']} on {status['url'] or 'the embedded exchange'}",
        subtitle=time.strftime("As of %Y-%m-%d %H:%M UTC", time.gmtime(status["seen_at"])),
        us=status["name"],
        facts=facts,
        live=True,
        **{key: status[key] for key in ("best", "worst", "not_playing", "faults")},
    )


def backtest_report(result: dict[str, Any], data: ReportData) -> str:
    """The HTML page for the `result` of a backtest."""
    horizons = [
        row | {"skill": row["winnings"], "strategy": max(row["weights"], key=row["weights"].get, default=None)}
        for row in sorted(result["horizons"], key=lambda row: -row["winnings"])
    ]
    from crawler.analysis.backtest_run import PLAYER

    balances = result["balances"]
    facts = {
        "Balance": f"{balances[PLAYER]:+,.1f}",
        "Rank": f"{list(balances).index(PLAYER) + 1} of {len(balances)}",
        "Streams": f"{result['streams']:,}",
        "Forecasts scored": f"{sum(row['scored'] for row in result['delays']):,}",
        "Settlements": f"{sum(row['settlements'] for row in result['delays']):,}",
    }
    return _page(
        data,
        title="Backtest",
        subtitle=f"Under {result['rules']} rules",
        us=PLAYER,
        facts=facts,
        best=[row for row in horizons[:HORIZONS_SHOWN] if row["skill"] > 0],
        worst=[row for row in horizons[::-1][:HORIZONS_SHOWN] if row["skill"] < 0],
        panels=[panel for panel in result["panels"] if panel["autocorrelations"]][:MAX_PANELS],
        **{key: result[key] for key in ("delays", "confidence", "faults")},
    )


def _page(data: ReportData, **content: Any) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, finalize=_shown)
    environment.filters["address"] = lambda svg: f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    template = environment.from_string(files(__name__).joinpath("page.html").read_text("utf-8"))
    pairs = {name: trace for name, trace in data.traces.items() if z_dimension(name) == 2}
    fans = {name: trace for name, trace in sorted(data.traces.items()) if name not in pairs}
    with charts.style():
        return template.render(charts=charts, data=data, pairs=pairs, fans=fans, **content)


def _shown(value: Any) -> Any:
    if value is None or value == "nan":
        return "-"
    return printable(value) if type(value) is str else value
