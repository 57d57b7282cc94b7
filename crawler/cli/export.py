from pathlib import Path

import click

from crawler.cli._options import PATH, chosen_folder, config_option, state_option
from crawler.cli._output import write_file
from crawler.service.units import unit_folder


@click.command()
@click.argument("table", type=click.Choice(["horizons", "balances", "standings", "rounds"]), required=False)
@state_option
@config_option
@click.option("--out", type=PATH, help="Write to this file.  [default: standard output]")
def command(table: str | None, state_dir: Path | None, config_path: Path | None, out: Path | None) -> None:
    """Write the ledger as CSV.

    `horizons` has each horizon's totals, `balances` the balance over time, `standings` each player's totals, and
    `rounds` the scores on TS-Arena. The default is `horizons`, or `standings` in the folder of `crawler exchange`.
    """
    from crawler.analysis.contest import is_exchange_folder
    from crawler.analysis.export import exchange_csv, ledger_csv
    from crawler.contests.ts_arena.store import rounds_csv

    folder = chosen_folder(state_dir or unit_folder(config_path), config_path)
    if table == "rounds":
        text = rounds_csv(folder)
    elif table == "standings" or is_exchange_folder(folder):
        text = exchange_csv(folder, table or "standings")
    else:
        text = ledger_csv(folder, table or "horizons")
    if out:
        write_file(out, text)
    else:
        click.echo(text, nl=False)
