"""A backtest's result as tables of text, which the terminal and the report both show."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from crawler.analysis.panel import SPREAD
from crawler.analysis.table import Table, utc_time
from crawler.runtime.text import duration

Result = Mapping[str, Any]

PANEL_SERIES_SHOWN = 10
MAX_LEADS_SHOWN = 16
ALERTS_SHOWN = 20
PREDICTIONS = {
    "raw": "forecast mean",
    "submitted": "after post-processors",
    "neutralised": "fully neutralised",
    "random": "random numbers",
}
_ERRORS = "± is one standard error."


def crashes(result: Result) -> Iterator[Table]:
    if result["crashes"]:
        yield Table(
            "A strategy crashed: the scores below are those of whatever stood in for it",
            ["in", "event", "reason", "count"],
            [(row["in"], row["event"], row["reason"], row["count"]) for row in result["crashes"]],
            words=3,
        )


def shown_leads(result: Result) -> list[Result]:
    """The pooled rows that are worth showing: one delay if all meet the next point, and a spread of many steps."""
    delays, targets = result["delays"], result["targets"]
    if len(targets) > MAX_LEADS_SHOWN:
        spread = {round(len(targets) ** (at / (MAX_LEADS_SHOWN - 1))) for at in range(MAX_LEADS_SHOWN)}
        targets = [row for at, row in enumerate(targets, 1) if at in spread or "horizon" in row]
    return [*(delays[:1] if result["delays_meet_next_point"] else delays), *targets]


def by_series(result: Result) -> Iterator[Table]:
    leads = shown_leads(result)
    labels = {row["delay"]: row["label"] for row in leads if "delay" in row}
    rows = [row | {"label": labels[row["delay"]]} for row in result["horizons"] if row["delay"] in labels]
    rows += [row | {"label": lead["label"]} for lead in leads for row in lead.get("streams", ())]
    shown, cut = _first_series(result, sorted(rows, key=lambda row: row["stream"]))
    notes = [f"CRPS is a forecast's mean error, in the series' units. {_ERRORS}{cut}"]
    if result["delays_meet_next_point"] and len(result["delays"]) > 1:
        notes.append("The game's delays all meet the next point, so one is shown. --steps or --horizons looks further.")
    if sum("delay" not in row for row in leads) < len(result["targets"]):
        notes.append("--json has every step.")
    yield Table(
        "By series",
        ["series", "ahead", "outcomes", "CRPS", *_shared_headings(result)],
        [
            (
                *(row[key] for key in ("series", "label", "scored")),
                _with_error(row, "crps", ".4g"),
                *_shared_cells(result, row, row["crps"] / row["naive_error"] if row["naive_error"] else math.nan),
            )
            for row in shown
        ],
        words=2,
        note=" ".join(notes),
    )


def by_lead(result: Result) -> Iterator[Table]:
    if result["streams"] > 1:
        yield Table(
            f"Over {result['streams']:,} series",
            ["ahead", "outcomes", *_shared_headings(result)],
            [
                (row["label"], row["scored"], *_shared_cells(result, row, row["crps_over_naive"]))
                for row in shown_leads(result)
            ],
        )


def weights(result: Result) -> Iterator[Table]:
    leads = [row for row in shown_leads(result) if "delay" in row]
    if len(names := list(dict.fromkeys(name for row in leads for name in row["weights"]))) > 1:
        yield Table(
            "Mean weights in the ensemble at the end",
            ["strategy", *(row["label"] for row in leads)],
            [(name, *(f"{row['weights'].get(name, 0):.0%}" for row in leads)) for name in names],
            note="A weight does not show what a strategy adds; --against does.",
        )


def balances(result: Result) -> Iterator[Table]:
    if result["delays"]:
        rows = [(name, f"{balance:+.1f}") for name, balance in result["balances"].items()]
        yield Table(f"Under {result['rules']} rules", ["player", "balance"], rows)


def prediction_names(result: Result) -> dict[str, str]:
    return {key: name for key, name in PREDICTIONS.items() if key != "submitted" or result["post_processors"]}


def eras(result: Result) -> Iterator[Table]:
    labels = {row["label"] for row in shown_leads(result)}
    for panel in result["panels"]:
        rows = [
            (
                row["label"],
                name,
                len(row["eras"]),
                _with_error(row["rank_correlation"], key, "+.4f"),
                _with_error(row["numerai"][key], "corr", "+.4f"),
                _with_error(row["numerai"][key], "sharpe", "+.2f"),
                *(_with_error(row["numerai"][key], each, ".3f") for each in ("max_drawdown", "feature_exposure")),
            )
            for row in [*panel["delays"], *panel["targets"]]
            if row["eras"] and row["label"] in labels
            for key, name in prediction_names(result).items()
        ]
        features = panel["features"]
        listed = ", ".join(features) if len(features) <= 6 else f"the file's {len(features):,} columns"
        scores = ["Spearman", "Numerai CORR", "Sharpe of CORR", "max drawdown", "max feature exposure"]
        if rows:
            yield Table(
                f"{panel['name']}: mean rank correlation with the {panel['ranked']}, by era",
                ["ahead", "predictions", "eras", *scores],
                rows,
                words=2,
                note=f"The features are {listed}. --json has each era.",
            )


def autocorrelations(result: Result) -> Iterator[Table]:
    for panel in result["panels"]:
        if rows := panel["autocorrelations"]:
            yield Table(
                f"{panel['name']}: quantiles of the autocorrelations of {panel['series']} series",
                ["lag", *(f"{level:.0%}" for level in SPREAD)],
                [(row["lag"], *(f"{each:+.3f}" for each in row["quantiles"].values())) for row in rows],
            )


def confidence(result: Result) -> Iterator[Table]:
    labels = {row["label"] for row in shown_leads(result)}
    if rows := [row for row in result["confidence"] if row["label"] in labels]:
        yield Table(
            "Mean absolute relative error of the most certain share of forecasts",
            ["score", "ahead", "forecasts", *(f"{float(at):.0%}" for at in rows[0]["relative_error"])],
            [
                (row["score"], row["label"], row["forecasts"], *(f"{at:.3f}" for at in row["relative_error"].values()))
                for row in rows
            ],
            words=2,
        )


def post_processors(result: Result) -> Iterator[Table]:
    if rows := [(row["step"], row["calls"], f"{row['mean_ms']:.2f}") for row in result["post_processors"]]:
        yield Table("Post-processors", ["step", "calls", "ms a call"], rows)


def alerts(result: Result) -> Iterator[Table]:
    if (rows := result.get("alerts")) is not None:
        yield Table(
            f"{len(rows):,} alert{'s' * (len(rows) != 1)}",
            ["series", "began (UTC)", "kind", "summary", "lasted"],
            [
                (
                    row["series"],
                    utc_time(row["started"]),
                    row["kind"],
                    row["summary"],
                    "to the end" if row["ended"] is None else duration(row["end"] - row["started"]),
                )
                for row in rows[:ALERTS_SHOWN]
            ],
            words=4,
            note=f"These are the first {ALERTS_SHOWN}; the file and --json have all." * (len(rows) > ALERTS_SHOWN),
        )


def other_faults(result: Result) -> list[Result]:
    """The faults that are not crashes."""
    crashed = {(row["event"], row["reason"]) for row in result["crashes"]}
    return [row for row in result["faults"] if (row["event"], row["reason"]) not in crashed]


def faults(result: Result) -> Iterator[Table]:
    if rows := [list(row.values()) for row in other_faults(result)]:
        yield Table("Faults", ["event", "reason", "count"], rows, words=2)


def comparison(result: Result) -> Iterator[Table]:
    if not (compared := result.get("comparison")):
        return
    title = f"{compared['name']} against {compared['against']}"
    headings = ["outcomes", "change in CRPS", *(["change in winnings"] if compared["winnings"] else ())]

    def cells(row: Result) -> list[object]:
        return [row["scored"], *_changes(row, bool(compared["winnings"]))]

    if len(compared["streams"]) > 1:
        streams, cut = _first_series(result, compared["streams"])
        rows = [(row["series"], *cells(row)) for row in streams]
        yield Table(f"{title}, by series", ["series", *headings], rows, note=cut.strip())
    labels = {row["label"] for row in shown_leads(result)}
    if by_era := [row for row in compared["corr"] if row["label"] in labels]:
        yield Table(
            f"{title}, by era",
            ["panel", "ahead", "eras", "change in Numerai CORR"],
            [(row["panel"], row["label"], row["eras"], _with_error(row, "difference", "+.4f")) for row in by_era],
            words=2,
        )
    yield Table(
        f"{title}, on the same points",
        ["ahead", *headings],
        [
            *((row["label"], *cells(row)) for row in compared["leads"] if row["label"] in labels),
            ("all", *cells(compared)),
        ],
        note=f"A lower CRPS is better. {_ERRORS}",
    )


def sweep(result: Result) -> Iterator[Table]:
    if not (swept := result.get("sweep")):
        return
    parts = ("earlier", "later")
    has_pay = any(row[part] and row[part]["winnings"] for row in swept["values"] for part in parts)
    measures = ["CRPS", "winnings"][: 1 + has_pay]
    yield Table(
        f"Changes against {swept['against']}, for each value of {swept['option']}",
        [swept["option"], "", *(f"{measure}, {part} half" for part in parts for measure in measures)],
        [
            (
                str(row["value"]),
                "crashed" if row["crashed"] else "chosen" if row["value"] == swept["chosen"] else "",
                *(cell for part in parts for cell in _changes(row[part], has_pay)),
            )
            for row in swept["values"]
        ],
        words=2,
        note=f"The earlier half chooses, and the verdict rests on the later half. A lower CRPS is better. {_ERRORS}",
    )


def verdict(result: Result) -> list[str]:
    judged = result.get("sweep") or result.get("comparison")
    return judged["summary"].splitlines() if judged else []


def _first_series(result: Result, rows: Sequence[Result]) -> tuple[Sequence[Result], str]:
    """The rows to show, and a note if some are left out: a large panel's would push its own scores off the screen."""
    streams = list(dict.fromkeys(row["stream"] for row in rows))
    if not result["panels"] or len(streams) <= PANEL_SERIES_SHOWN:
        return rows, ""
    shown = set(streams[:PANEL_SERIES_SHOWN])
    return [row for row in rows if row["stream"] in shown], f" These are the first {len(shown)} series; --json has all."


def _changes(row: Result | None, has_pay: bool) -> list[str | None]:
    if row is None:
        return [None] * (1 + has_pay)
    percent = {key: 100 * row["crps"][key] for key in ("difference", "difference_error")}
    winnings = _with_error(row["winnings"], "difference", "+,.1f") if row["winnings"] else "0"
    return [_with_error(percent, "difference", "+.2f", "%"), winnings][: 1 + has_pay]


def _shared_headings(result: Result) -> list[str]:
    game = ["winnings", "top weight"] if result["delays"] else []
    return ["CRPS / error of repeating the last value", "outcomes in the 50/90/98% bands", *game]


def _shared_cells(result: Result, row: Result, over_naive: float) -> list[str | None]:
    bands = "/".join(f"{100 * share:.0f}" for share in row["coverage"].values()) + "%" if row["scored"] else None
    cells = [None if math.isnan(over_naive) else f"{over_naive:.3f}", bands]
    if "delay" not in row:
        return cells + [None, None] * bool(result["delays"])
    top = max(row["weights"].items(), key=lambda item: item[1], default=None)
    winnings = _with_error(row, "winnings", "+,.1f") if row["settlements"] else None
    return [*cells, winnings, top and f"{top[0]} {top[1]:.0%}"]


def _with_error(row: Result, key: str, style: str, unit: str = "") -> str | None:
    value, error = row[key], row.get(f"{key}_error", math.nan)
    if math.isnan(value):
        return None
    return f"{value:{style}}{unit}" + ("" if math.isnan(error) else f" ± {float(f'{error:.2g}'):g}{unit}")
