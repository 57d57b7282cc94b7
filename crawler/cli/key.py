import os
import sys
import time
from pathlib import Path

import click

from crawler.cli._options import PATH, config_option, json_option, state_option
from crawler.cli._output import print_json
from crawler.errors import InputError
from crawler.game.keys import MAX_DIFFICULTY, MIN_DIFFICULTY, WriteKey, bankruptcy_level
from crawler.runtime.database import FILE_NAME
from crawler.service.state_dir import state_folder
from crawler.service.units import SERVICE_CONFIG, unit_config, unit_folder

SECONDS_BETWEEN_LINES = 30


@click.command()
@click.option(
    "--difficulty",
    type=click.IntRange(MIN_DIFFICULTY, MAX_DIFFICULTY),
    help="Mine a key at least this hard. Each step up takes over ten times as long.  [default: 7]",
)
@click.option("--out", type=PATH, help="The key's file.  [default: the one that `crawler run` uses]")
@click.option("--sponsor", is_flag=True, help="The key that publishes your feeds on someone else's exchange.")
@state_option
@config_option
@json_option
def command(
    difficulty: int | None,
    out: Path | None,
    sponsor: bool,
    state_dir: Path | None,
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Show your identity, mining a key if there is none. The key itself is only ever in its file."""
    from crawler.config import load_config
    from crawler.service import identity

    state_dir = state_dir or unit_folder(config_path)
    config = load_config(config_path or unit_config(state_dir))
    configured, name = (config.sponsor_key_file, identity.SPONSOR) if sponsor else (config.key_file, identity.PLAYER)
    folder = state_folder(state_dir, config.state_dir)
    path = out or identity.key_path(configured, folder, name)
    if not (out or state_dir or config_path) and unit_folder(SERVICE_CONFIG):
        click.echo(f"This is your own key. For the service's, give --config {SERVICE_CONFIG}.", err=True)
    try:
        if not path.exists():
            if out is None:
                identity.check_none_was_lost(folder, name)
            mined = _mined(difficulty or identity.QUICK_DIFFICULTY, path)
            identity.write_key(
                mined, path, for_folder_owner=(path.parent / FILE_NAME).exists() or path.parent == folder
            )
    except OSError as error:
        raise InputError(f"Cannot write the key to {path}: {error.strerror}.") from None
    key = identity.read_key(path)
    if key.difficulty < (difficulty or 0):
        raise InputError(
            f"{path} holds a key of difficulty {key.difficulty}, and a key is never overwritten: its credit would "
            "be lost. Give --out with a new file, and name that in `key_file`."
        )
    credit = -bankruptcy_level(key.difficulty)
    if as_json:
        print_json({"name": key.animal, "code": key.code, "difficulty": key.difficulty, "file": str(path)})
        return
    click.echo(
        f"Name:        {key.animal}\n"
        f"Code:        {key.code} (public: a host admits you by it)\n"
        f"Difficulty:  {key.difficulty} (worth a credit of {credit:g} on a host that goes by difficulty)\n"
        f"File:        {path} (keep it secret)"
    )


def _mined(difficulty: int, path: Path) -> WriteKey:
    from crawler.service.mining import mine_in_parallel

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write to {path.parent}.")
    shown_at = 0.0

    def report(line: str) -> None:
        nonlocal shown_at
        if sys.stderr.isatty():
            click.echo(f"{line}\x1b[K\r", nl=False, err=True)
        elif not shown_at or time.monotonic() > shown_at + SECONDS_BETWEEN_LINES:
            shown_at = time.monotonic()
            click.echo(line, err=True)

    key = mine_in_parallel(difficulty, report)
    click.echo("\x1b[K", nl=False, err=True)
    return key
