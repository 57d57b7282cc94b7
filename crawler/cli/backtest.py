import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crawler.cli._options import PATH, config_option, delays_option, file_options, json_option, with_exchange
from crawler.cli._output import print_json, report_path, say_compiling, say_note, write_file
from crawler.cli._tables import print_table
from crawler.errors import InputError
from crawler.files import FileFormat, read_recordings
from crawler.runtime.children import end_with, unwinding_on_sigterm
from crawler.runtime.text import printable

if TYPE_CHECKING:
    from crawler.analysis.backtest import NamedPlan
    from crawler.analysis.sweep import Sweep

steps_option = click.option("--steps", type=int, metavar="N", help="Score the forecasts of each of the next N points.")
horizons_option = click.option("--horizons", metavar="LIST", help="Score the forecasts so far ahead: 1h,7d,3mo.")


@click.command()
@click.argument("paths", type=PATH, nargs=-1, required=True)
@config_option
@click.option("--against", metavar="FILE|default", help="Say whether it does better than this other configuration.")
@click.option("--sweep", metavar="OPTION=A,B,C", multiple=True, help="Try these values, and judge the best.")
@steps_option
@horizons_option
@click.option("--rules", type=click.Choice(["nearest", "classic"]), help="[default: nearest]")
@click.option("--rivals", metavar="LIST|none", help="From baseline and official.  [default: baseline]")
@delays_option
@click.option("--together", is_flag=True, help="Play all the files as one group, with one bankroll.")
@click.option("--scenarios-out", type=PATH, help="Write each stream's scenarios to STREAM.npz in this folder.")
@click.option("--alerts-out", type=PATH, help="Watch every stream, and write its alerts to this CSV file.")
@click.option("--report", type=PATH, callback=report_path, help="Also write an HTML report to this file.")
@click.option("--confidence", is_flag=True, help="Compare all the uncertainty scores that are installed.")
@click.option("--jobs", type=click.IntRange(1), help="Processes to use.  [default: one for each core]")
@json_option
@file_options
def command(
    paths: tuple[Path, ...],
    config_path: Path | None,
    against: str | None,
    sweep: tuple[str, ...] | None,
    steps: int | None,
    horizons: str | None,
    rules: str | None,
    rivals: str | None,
    delays: list[str] | None,
    together: bool,
    scenarios_out: Path | None,
    alerts_out: Path | None,
    report: Path | None,
    confidence: bool,
    jobs: int | None,
    as_json: bool,
    file_format: FileFormat,
) -> None:
    """Play recorded streams on a virtual clock, and score them. Exits with 1 if a strategy crashed.

    With --steps or --horizons, the game is played only if one of its own options is given too.
    """
    from crawler.analysis.backtest import backtest
    from crawler.config import load_config
    from crawler.forecasting.targets import Targets
    from crawler.forecasting.warm_up import warm_up

    config = load_config(config_path)
    chosen = None if rivals is None else [name for name in rivals.replace(",", " ").split() if name != "none"]
    settings = with_exchange(config.exchange.for_backtest(), rules=rules, rivals=chosen, delays=delays)
    if confidence:
        from crawler.forecasting.uncertainty import with_every_score

        config = config.model_copy(update={"strategies": with_every_score(config.strategies)})
    durations = None if horizons is None else [each for each in horizons.split(",") if each.strip()]
    targets = Targets.parse(None, durations, steps)
    baseline, swept = None if against is None else _baseline(against), _sweep(sweep) if sweep else None
    if alerts_out:
        _check_alerts_file(alerts_out, has_targets=bool(targets))
    recordings = read_recordings(paths, file_format, say_note)
    warm_up(settings.terms(), say_compiling, assignments=config.strategies)
    with _progress() as on_progress:
        result = backtest(
            recordings,
            replace(config.plan(), targets=targets),
            settings,
            name=str(config_path or "default"),
            against=baseline,
            sweep=swept,
            plays_game=not len(targets) or any((rules, chosen, delays, scenarios_out)),
            alerts=bool(alerts_out),
            together=together,
            scenarios_out=scenarios_out,
            trace=config.monitoring.trace if report else None,
            jobs=jobs or -1,
            on_progress=on_progress,
        )
    report_data = result.pop("report_data", None)
    if alerts_out:
        from crawler.analysis.alert_preview import alerts_csv

        write_file(alerts_out, alerts_csv(result["alerts"]))
    if report:
        from crawler.analysis.report import backtest_report

        write_file(report, backtest_report(result, report_data))
    # After the files, since printing ends the command if its reader has gone.
    if as_json:
        print_json(result)
    else:
        _show(result)
    if result["crashes"]:
        raise click.ClickException(printable("A strategy crashed in {in}: {reason}".format(**result["crashes"][0])))


def _check_alerts_file(path: Path, has_targets: bool) -> None:
    """Refuse now what would fail after the backtest, or lose data, as `--alerts-out a.csv b.csv` would."""
    from crawler.analysis.alert_preview import alerts_csv

    if has_targets:
        raise click.UsageError("--alerts-out uses the horizons under `watch`, so it takes no --steps or --horizons.")
    header = alerts_csv([]).encode()
    try:
        nearest = next(each for each in (path, *path.absolute().parents) if each.exists())
        if path.is_file():
            with path.open("rb") as file:
                if file.read(len(header)) not in (header, b""):
                    raise InputError(f"{path} holds something other than alerts, and would be overwritten.")
        if path.is_dir() or not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
            raise InputError(f"Cannot write {path}.")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _baseline(against: str) -> "NamedPlan":
    from crawler.analysis.backtest import NamedPlan
    from crawler.config import load_config

    return NamedPlan(against, load_config(None if against == "default" else Path(against)).plan())


def _sweep(given: tuple[str, ...]) -> "Sweep":
    from crawler.analysis.sweep import Sweep

    if len(given) > 1:
        raise click.UsageError("--sweep takes one option at a time.")
    return Sweep.parse(given[0])


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[float], None]]:
    """A progress bar's callback, in a context that ends the worker processes with this one."""
    from joblib import parallel_config
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with (
        unwinding_on_sigterm(),
        parallel_config("loky", initializer=end_with, initargs=(os.getpid(),)),
        Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        bar = progress.add_task("Playing", total=1)
        yield lambda share: progress.advance(bar, share)


def _show(result: dict[str, Any]) -> None:
    from crawler.analysis import backtest_tables as tables

    for section in (
        tables.crashes,
        tables.by_series,
        tables.by_lead,
        tables.weights,
        tables.balances,
        tables.autocorrelations,
        tables.eras,
        tables.confidence,
        tables.post_processors,
        tables.faults,
        tables.alerts,
        tables.comparison,
        tables.sweep,
    ):
        for table in section(result):
            print_table(*table)
    for line in tables.verdict(result):
        click.secho(printable(line), bold=True)
