from pathlib import Path

import click

from crawler.cli._options import config_option, state_option
from crawler.errors import InputError
from crawler.service.state_dir import state_folder
from crawler.service.units import unit_config, unit_folder


@click.command()
@click.argument("names", nargs=-1, metavar="[STREAM | DELAY::STREAM]...")
@click.option("--all", "everything", is_flag=True, help="Every horizon, and any that appears later.")
@click.option("--undo", is_flag=True, help="Let the crawler enter them again.")
@state_option
@config_option
def command(
    names: tuple[str, ...], everything: bool, undo: bool, state_dir: Path | None, config_path: Path | None
) -> None:
    """Leave horizons and stay out of them. The daemon need not be running, and names may be patterns."""
    import asyncio

    from crawler.config import load_config
    from crawler.service.withdrawal_file import horizon_pattern

    if everything == bool(names):
        raise click.UsageError("Name streams or horizons, such as die or 70::die, or give --all.")
    state_dir = state_dir or unit_folder(config_path)
    config = load_config(config_path or unit_config(state_dir))
    folder, patterns = state_folder(state_dir, config.state_dir), tuple(map(horizon_pattern, names or ["*"]))
    if undo:
        _undo(folder, patterns, everything)
        return
    from crawler.service.logs import configure_logging
    from crawler.service.withdraw import withdraw

    configure_logging(config.logging.model_copy(update={"level": "error"}))
    result = asyncio.run(withdraw(config, folder, patterns))
    longest = max((horizon.delay for horizon in result.horizons), default=0)
    click.echo(f"Horizons left: {len(result.horizons)}. The crawler stays out until you give --undo.")
    if longest:
        click.echo(f"Each goes on playing for up to its delay: {longest} s at most.")
    if longest and result.needs_recheck:
        click.echo("This host lets a recent submission go live regardless, so run this again after that time.")


def _undo(folder: Path, patterns: tuple[str, ...], everything: bool) -> None:
    from crawler.service.withdrawal_file import read_withdrawals, write_withdrawals

    listed = read_withdrawals(folder)
    if not listed or not (everything or set(patterns) <= set(listed)):
        raise InputError(f"Undo a withdrawal as it was given. Those in force: {', '.join(listed) or 'none'}.")
    write_withdrawals(folder, [] if everything else [pattern for pattern in listed if pattern not in patterns])
    click.echo("The crawler may enter those horizons again.")
