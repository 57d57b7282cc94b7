from pathlib import Path

import click

from crawler.cli._options import PATH, POSITIVE, config_option, file_options, state_option
from crawler.files import FileFormat, read_recordings
from crawler.service.places import state_folder


@click.command()
@config_option
@state_option
@click.option("--replay", type=PATH, multiple=True, help="Play recorded streams: files or folders.")
@click.argument("more_replays", type=PATH, nargs=-1, metavar="")
@click.option("--speed", type=POSITIVE, help="Replay this many times faster than life.  [default: 1]")
@click.option("--duration", type=POSITIVE, help="Stop after this many real seconds.")
@file_options
def command(
    config_path: Path | None,
    state_dir: Path | None,
    replay: tuple[Path, ...],
    more_replays: tuple[Path, ...],
    speed: float | None,
    duration: float | None,
    file_format: FileFormat,
) -> None:
    """Run the daemon."""
    if not replay and (more_replays or speed):
        raise click.UsageError("Paths and --speed go with --replay. A configuration goes after --config.")
    from crawler.config import load_config

    config = load_config(config_path)
    from crawler.exchange.feeds.replay import tracks_of
    from crawler.service.daemon import Daemon
    from crawler.service.venue import ReplayRequest

    request = None
    if replay:
        request = ReplayRequest(tracks_of(read_recordings([*replay, *more_replays], file_format)), speed or 1.0)
    Daemon(config, config_path, state_folder(state_dir, config.state_dir)).run(request, duration)
