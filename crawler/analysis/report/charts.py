"""The report's charts, each as SVG text."""

import io
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
import matplotlib.dates
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator, PercentFormatter

from crawler.analysis.report_data import ReportData
from crawler.analysis.traces import Trace
from crawler.runtime.text import printable
from crawler.watch.recorder import CHART_LEVELS
from strategies.compiled import Floats
from strategies.morton import unfold

FAN_POINTS = 120
MAX_LINES = 8
BLUE, ORANGE, INK, GREY = "#0072b2", "#d55e00", "#1c2430", "#8a93a0"
COLOURS = [BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", ORANGE, "#7f7f7f", "#b8b01c"]
"""A palette that is safe for colour-blind readers."""

_STYLE: dict[Any, Any] = {
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-4, 7),
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "date.converter": "concise",
    "font.size": 9,
    "grid.color": "#e8ebef",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "crawler",
    "text.parse_math": False,
}


def style() -> AbstractContextManager[None]:
    """A context manager that applies the report's style. Draw every chart inside it."""
    return matplotlib.rc_context(_STYLE)


def balances(data: ReportData, us: str) -> str:
    axes = _axes()
    names = sorted(data.balances, key=lambda name: name != us)[:MAX_LINES]
    times = _time_axis(axes, data)
    lines = []
    for name in names:
        known = np.isfinite(data.balances[name])  # another host's rivals are read less often than we are
        style = "." if known.sum() == 1 else "-"
        lines += axes.plot(times[known], data.balances[name][known], style, linewidth=2.2 if name == us else 1.3)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_ylabel("credits")
    _legend(axes, lines, names)
    return _svg(axes)


def weights(data: ReportData) -> str:
    axes = _axes()
    names = sorted(data.weights, key=lambda name: -data.weights[name].sum())
    shares = np.array([data.weights[name] for name in names])
    if len(names) > MAX_LINES:
        last = MAX_LINES - 1
        names, shares = [*names[:last], "others"], np.vstack([shares[:last], shares[last:].sum(0)])
    known = shares.sum(0) > 0
    areas = axes.stackplot(_time_axis(axes, data)[known], shares[:, known] / shares[:, known].sum(0), alpha=0.85)
    axes.set_ylim(0, 1)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _legend(axes, areas, names)
    return _svg(axes)


def calibration(counts: Floats) -> str:
    axes = _axes(2.5, 1.8, left=0.14)
    counts = counts if counts.sum() >= 1000 else counts.reshape(-1, 2).sum(1)
    edges, density = np.linspace(0, 1, len(counts) + 1), counts / counts.mean()
    axes.bar(edges[:-1], density, 0.92 / len(counts), align="edge", color=BLUE, alpha=0.75)
    axes.axhline(1, color=INK, linewidth=1, linestyle="--")
    axes.set(xlim=(0, 1), xticks=[0, 0.5, 1], ylim=(0, max(2, 1.05 * density.max())))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(False)
    return _svg(axes)


def fan(trace: Trace) -> str:
    """A stream's recent points, over the quantiles that were forecast at its first and last lead."""
    axes = _axes(height=2.1)
    times, values = trace.times[-FAN_POINTS:], trace.values[-FAN_POINTS:]
    leads = list(trace.fans)
    for lead in leads[:1] + leads[1:][-1:]:
        at, q05, q25, q50, q75, q95 = trace.fans[lead][trace.fans[lead][:, 0] >= times[0]].T
        if lead == leads[0]:
            axes.fill_between(_dates(at), q05, q95, color=BLUE, alpha=0.18, linewidth=0)
            axes.fill_between(_dates(at), q25, q75, color=BLUE, alpha=0.3, linewidth=0)
            axes.plot(_dates(at), q50, color=BLUE, linewidth=0.8)
        else:
            axes.plot(_dates(at), np.column_stack([q05, q95]), color=ORANGE, linewidth=0.7, alpha=0.7)
    axes.plot(_dates(times), values, ".", color=INK, markersize=3)
    axes.xaxis.set_major_locator(matplotlib.dates.AutoDateLocator(minticks=3, maxticks=7))
    axes.yaxis.set_major_locator(MaxNLocator(5))
    return _svg(axes)


def draw_future(axes: Axes, dates: Any, paths: Mapping[float, Any], levels: Sequence[float]) -> None:
    """Draw a forecast's median, and a band between each pair of the ascending levels. `paths` is by level."""
    axes.plot(dates, paths[0.5], color=BLUE, linewidth=1.5, label="median")
    lows, highs = [each for each in levels if each < 0.5], [each for each in levels[::-1] if each > 0.5]
    count = max(len(lows), len(highs))
    for index, low, high in zip(range(count), [*lows, *[0.5] * count], [*highs, *[0.5] * count], strict=False):
        shade, label = 0.12 + 0.3 * index / count, f"{100 * low:g}% to {100 * high:g}%"
        axes.fill_between(dates, paths[low], paths[high], color=BLUE, alpha=shade, linewidth=0, label=label)


def draw_limit(axes: Axes, limit: float) -> None:
    axes.axhline(limit, color=ORANGE, linewidth=1, linestyle="--", label=f"limit of {limit:g}")


def watched(chart: Mapping[str, Any], alerts: Sequence[Mapping[str, Any]]) -> str:
    """A watched stream's past and future, with its limits and its alerts."""
    axes, times = _axes(height=2.1), np.array(chart["times"])
    axes.plot(_dates(times), chart["values"], color=INK, linewidth=0.8)
    paths = dict(zip(CHART_LEVELS, np.transpose(chart["quantiles"]), strict=True))
    draw_future(axes, _dates(np.array(chart["future"])), paths, CHART_LEVELS)
    for limit in chart["limits"]:
        draw_limit(axes, limit)
    for alert in alerts:
        if (end := alert["ended"] or max(times[-1], alert["started"])) >= times[0]:
            # The edge keeps a short alert visible.
            span = _dates(np.array([max(alert["started"], times[0]), end]))
            axes.axvspan(*span, color=ORANGE, alpha=0.25, linewidth=1.5)
    axes.xaxis.set_major_locator(matplotlib.dates.AutoDateLocator(minticks=3, maxticks=7))
    axes.yaxis.set_major_locator(MaxNLocator(5))
    return _svg(axes)


def unfolded(trace: Trace) -> str:
    """A scatter plot of the two percentiles that each point of a z2 stream encodes."""
    axes = _axes(2.5, 2.4, left=0.18)
    axes.plot(*unfold(trace.values, 2).T, ".", color=BLUE, markersize=4, alpha=0.7)
    axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return _svg(axes)


def autocorrelations(rows: list[dict[str, Any]]) -> str:
    axes = _axes()
    lags = [row["lag"] for row in rows]
    lowest, low, median, high, highest = np.array([list(row["quantiles"].values()) for row in rows]).T
    axes.vlines(lags, lowest, highest, color=BLUE, linewidth=1)
    axes.vlines(lags, low, high, color=BLUE, linewidth=6, alpha=0.5)
    axes.plot(lags, median, "_", color=INK, markersize=8)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_xlabel("lag")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _svg(axes)


def cumulative_corr(eras: list[dict[str, Any]], names: dict[str, str]) -> str:
    axes = _axes()
    dates = _dates(np.array([era["time"] for era in eras]))
    lines = [axes.plot(dates, np.cumsum([era["corr"][key] for era in eras]))[0] for key in names]
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_ylabel("cumulative CORR")
    axes.xaxis.set_major_locator(matplotlib.dates.AutoDateLocator(minticks=3, maxticks=7))
    axes.legend(lines, names.values(), ncols=2, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
    return _svg(axes)


def error_by_coverage(rows: list[dict[str, Any]]) -> str:
    axes = _axes()
    curves = [row["relative_error"] for row in rows]
    lines = [axes.plot(list(map(float, curve)), list(curve.values()), ".-")[0] for curve in curves]
    axes.set(xlabel="share of the forecasts kept, the most certain first", ylabel="mean relative error")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _legend(axes, lines, [row["score"] for row in rows])
    return _svg(axes)


def _axes(width: float = 5.4, height: float = 2.8, left: float = 0.13) -> Axes:
    """New axes with fixed margins, since fitting them would draw each chart twice."""
    bottom, top = (0.45 if width > 3 else 0.3) / height, (0.42 if height > 2.5 else 0.2) / height
    axes = Figure((width, height)).add_axes((left, bottom, 1 - left - 0.18 / width, 1 - bottom - top))
    axes.margins(x=0.01)
    return axes


def _dates(times: Floats) -> Any:
    """Epoch seconds as datetimes, clipped to the years that matplotlib can draw."""
    return (times.clip(-6e10, 2.5e11) * 1000).astype("datetime64[ms]")


def _time_axis(axes: Axes, data: ReportData) -> Any:
    if not data.in_percent:
        axes.xaxis_date()
        axes.xaxis.set_major_locator(locator := matplotlib.dates.AutoDateLocator(minticks=3, maxticks=7))
        axes.xaxis.set_major_formatter(matplotlib.dates.ConciseDateFormatter(locator))
        return _dates(data.times)
    axes.xaxis.set_major_formatter(PercentFormatter())
    axes.set_xlabel("share of each recording played")
    return data.times


def _legend(axes: Axes, marks: Sequence[Any], names: list[str]) -> None:
    labels = [printable(name)[:20] for name in names]
    axes.legend(marks, labels, ncols=4, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, columnspacing=1.2)


def _svg(axes: Axes) -> str:
    text = io.StringIO()
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return text.getvalue()[text.getvalue().index("<svg") :]
