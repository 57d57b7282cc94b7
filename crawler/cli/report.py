from pathlib import Path

import click

from crawler.cli._options import PATH, chosen_folder, config_option, state_option
from crawler.cli._output import report_path, write_file
from crawler.cli.backtest import command as backtest
from crawler.cli.backtest import horizons_option, steps_option
from crawler.service.units import unit_folder


@click.command()
@click.argument("data", type=PATH, nargs=-1)
@state_option
@config_option
@steps_option
@horizons_option
@click.option(
    "--out", type=PATH, default="report.html", callback=report_path, show_default=True, help="The file to write."
)
@click.pass_context
def command(
    context: click.Context,
    data: tuple[Path, ...],
    state_dir: Path | None,
    config_path: Path | None,
    steps: int | None,
    horizons: str | None,
    out: Path,
) -> None:
    """Write an HTML report on a state folder or a backtest.

    DATA is files or folders to backtest. For the backtest's other options, use `crawler backtest --report FILE`.
    """
    if data and state_dir:
        raise click.UsageError("Give data to backtest or --state-dir, not both.")
    if not data and (steps, horizons) != (None, None):
        raise click.UsageError("--steps and --horizons need data to backtest.")
    if data:
        context.invoke(backtest, paths=data, config_path=config_path, steps=steps, horizons=horizons, report=out)
    else:
        from crawler.analysis.contest import exchange_report, is_exchange_folder
        from crawler.analysis.report import live_report

        folder = chosen_folder(state_dir or unit_folder(config_path), config_path)
        write_file(out, exchange_report(folder) if is_exchange_folder(folder) else live_report(folder))
