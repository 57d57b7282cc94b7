import math
import os
from pathlib import Path
from typing import Any

import click

from crawler.cli._options import PATH, config_option, delays_option, file_options, json_option, with_exchange
from crawler.cli._output import print_json, report_path, say_compiling, write_file
from crawler.cli._tables import print_table
from crawler.files import FileFormat, read_recordings
from crawler.runtime.children import end_with, unwinding_on_sigterm

PANEL_STREAMS_SHOWN = 10


@click.command()
@click.argument("paths", type=PATH, nargs=-1, required=True)
@config_option
@click.option("--rules", type=click.Choice(["nearest", "classic"]), help="[default: nearest]")
@click.option("--rivals", metavar="LIST|none", help="From baseline and official.  [default: baseline]")
@delays_option
@click.option("--together", is_flag=True, help="Play all the files as one group, with one bankroll.")
@click.option("--scenarios-out", type=PATH, help="Write each stream's scenarios to STREAM.npz in this folder.")
@click.option("--report", type=PATH, callback=report_path, help="Also write an HTML report to this file.")
@click.option("--confidence", is_flag=True, help="Compare all the uncertainty scores that are installed.")
@click.option("--jobs", type=click.IntRange(1), help="Processes to use.  [default: one for each core]")
@json_option
@file_options
def command(
    paths: tuple[Path, ...],
    config_path: Path | None,
    rules: str | None,
    rivals: str | None,
    delays: list[str] | None,
    together: bool,
    scenarios_out: Path | None,
    report: Path | None,
    confidence: bool,
    jobs: int | None,
    as_json: bool,
    file_format: FileFormat,
) -> None:
    """Play recorded streams on a virtual clock, and score them."""
    from joblib import parallel_config
    from rich.console import Console
    from rich.progress import Progress

    from crawler.analysis.backtest import backtest
    from crawler.config import load_config
    from crawler.forecasting.warm_up import warm_up

    config = load_config(config_path)
    chosen = None if rivals is None else [name for name in rivals.replace(",", " ").split() if name != "none"]
    settings = with_exchange(config.exchange.for_backtest(), rules=rules, rivals=chosen, delays=delays)
    if confidence:
        from crawler.forecasting.uncertainty import with_every_score

        config = config.model_copy(update={"strategies": with_every_score(config.strategies)})
    recordings = read_recordings(paths, file_format)
    warm_up(settings.terms(), say_compiling)
    console = Console(stderr=True)
    with (
        unwinding_on_sigterm(),
        parallel_config("loky", initializer=end_with, initargs=(os.getpid(),)),
        Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        bar = progress.add_task("Playing", total=sum(len(recording.times) for recording in recordings))
        result = backtest(
            recordings,
            config.plan(),
            settings,
            together=together,
            scenarios_out=scenarios_out,
            trace=config.monitoring.trace if report else None,
            jobs=jobs or -1,
            on_progress=lambda rows: progress.advance(bar, rows),
        )
    report_data = result.pop("report_data", None)
    if as_json:
        print_json(result)
    else:
        _show(result)
    if report:
        from crawler.analysis.report import backtest_report

        write_file(report, backtest_report(result, report_data))


def _show(result: dict[str, Any]) -> None:
    shared = ["inside 50/90/98%", "winnings", "weights"]
    # The rows of a large panel would push its own scores off the screen.
    streams = list(dict.fromkeys(row["stream"] for row in result["horizons"]))
    shown = set(streams[:PANEL_STREAMS_SHOWN] if result["panels"] else streams)
    cut = f"; the first {len(shown)} streams, and --json has all" if len(shown) < len(streams) else ""
    print_table(
        f"By stream and delay (± is one standard error{cut})",
        ["stream", "delay", "scored", "CRPS", "last value's", *shared],
        [_horizon_cells(row) for row in result["horizons"] if row["stream"] in shown],
    )
    print_table(
        f"By delay, over {result['streams']} streams",
        ["delay", "scored", "CRPS over last value's", *shared],
        [(row["delay"], row["scored"], round(row["crps_over_naive"], 3), *_shared(row)) for row in result["delays"]],
    )
    balances = [(name, f"{balance:+.1f}") for name, balance in result["balances"].items()]
    print_table(f"Under {result['rules']} rules", ["player", "balance"], balances)
    for panel in result["panels"]:
        _show_panel(panel)
    if result["confidence"]:
        print_table(
            "Mean absolute relative error of the most certain share of forecasts",
            ["score", "delay", "forecasts", *(f"{float(at):.0%}" for at in result["confidence"][0]["relative_error"])],
            [
                (row["score"], row["delay"], row["forecasts"], *(f"{at:.3f}" for at in row["relative_error"].values()))
                for row in result["confidence"]
            ],
        )
    if result["post_processors"]:
        timings = [(row["step"], row["calls"], f"{row['mean_ms']:.2f}") for row in result["post_processors"]]
        print_table("Post-processors", ["step", "calls", "ms a call"], timings)
    if result["faults"]:
        print_table("Faults", ["event", "reason", "count"], [row.values() for row in result["faults"]], words=2)


def _show_panel(panel: dict[str, Any]) -> None:
    from crawler.analysis.panel import PREDICTIONS, SPREAD

    def correlations(row: dict[str, Any]) -> list[str | None]:
        return [_with_error(row["rank_correlation"], name, "+.4f") for name in PREDICTIONS]

    if scored := [row for row in panel["delays"] if row["eras"]]:
        print_table(
            f"{panel['name']}: mean rank correlation with the {panel['ranked']} (--json has each era)",
            ["delay", "newest lag", "eras", *PREDICTIONS],
            [(row["delay"], row["newest_lag"], len(row["eras"]), *correlations(row)) for row in scored],
        )
    print_table(
        f"{panel['name']}: autocorrelations over {panel['series']} series",
        ["lag", *(f"{level:.0%}" for level in SPREAD)],
        [(row["lag"], *(f"{each:+.3f}" for each in row["quantiles"].values())) for row in panel["autocorrelations"]],
    )


def _horizon_cells(row: dict[str, Any]) -> tuple[object, ...]:
    naive = f"{row['naive_error']:.4g}" if row["scored"] else None
    return row["stream"], row["delay"], row["scored"], _with_error(row, "crps", ".4g"), naive, *_shared(row)


def _shared(row: dict[str, Any]) -> tuple[str | None, ...]:
    inside = "/".join(f"{100 * share:.0f}" for share in row["coverage"].values()) if row["scored"] else None
    weights = sorted(row["weights"].items(), key=lambda item: -item[1])
    winnings = _with_error(row, "winnings", "+.1f") if row["settlements"] else None
    return inside, winnings, ", ".join(f"{name} {weight:.0%}" for name, weight in weights)


def _with_error(row: dict[str, Any], key: str, style: str) -> str | None:
    value, error = row[key], row[f"{key}_error"]
    if math.isnan(value):
        return None
    return f"{value:{style}}" + ("" if math.isnan(error) else f" ± {float(f'{error:.2g}'):g}")
