from pathlib import Path

import click

from crawler.cli._options import PATH, chosen_folder, config_option, state_option
from crawler.cli._output import write_file
from crawler.service.units import unit_folder


@click.command()
@click.argument("table", type=click.Choice(["horizons", "balances"]), default="horizons")
@state_option
@config_option
@click.option("--out", type=PATH, help="Write to this file.  [default: standard output]")
def command(table: str, state_dir: Path | None, config_path: Path | None, out: Path | None) -> None:
    """Write the ledger as CSV. It has each horizon's totals, or the balance over time."""
    from crawler.analysis.export import ledger_csv

    text = ledger_csv(chosen_folder(state_dir or unit_folder(config_path), config_path), table)
    if out:
        write_file(out, text)
    else:
        click.echo(text, nl=False)
