from functools import partial
from pathlib import Path

import click

from crawler.cli._options import PATH, POSITIVE, config_option, file_options, state_option
from crawler.cli._output import say_note
from crawler.errors import InputError
from crawler.files import FileFormat, read_recordings
from crawler.game.shards import Shard
from crawler.service.state_dir import state_folder


@click.command()
@config_option
@state_option
@click.option("--replay", type=PATH, multiple=True, help="Play recorded streams: files or folders.")
@click.argument("more_replays", type=PATH, nargs=-1, metavar="")
@click.option("--speed", type=POSITIVE, help="Replay this many times faster than life.  [default: 1]")
@click.option("--port", type=click.IntRange(0, 65535), help="Also serve the embedded exchange on this port.")
@click.option("--shard", type=Shard.parse, metavar="K/N", help="Play or watch only the K-th of N parts of the streams.")
@click.option("--duration", type=POSITIVE, help="Stop after this many real seconds.")
@file_options
def command(
    config_path: Path | None,
    state_dir: Path | None,
    replay: tuple[Path, ...],
    more_replays: tuple[Path, ...],
    speed: float | None,
    port: int | None,
    shard: Shard | None,
    duration: float | None,
    file_format: FileFormat,
) -> None:
    """Run the daemon."""
    if not replay and (more_replays or speed):
        raise click.UsageError("Paths and --speed go with --replay. A configuration goes after --config.")
    from crawler.config import load_config

    config = load_config(config_path)
    port = config.server.port if port is None else port
    if config.exchange.url and (replay or port is not None):
        raise InputError("A replay and a port are for the embedded exchange, so they do not go with exchange.url.")
    shard = shard or config.shard
    if shard and not (config.exchange.url or config.feeds):
        raise InputError("Shards split the streams at exchange.url, or else your `feeds`. Give one of the two.")
    if shard and (replay or port is not None):
        raise InputError("Each shard would have an exchange of its own, so they do not go with a replay or a port.")
    if shard and config.exchange.url and config.feeds:
        raise InputError("Every shard would publish the feeds. Move them to the exchange's own configuration.")
    from crawler.exchange.feeds.replay import with_stream_names
    from crawler.play.regions import localised
    from crawler.service.connection import ReplayOptions
    from crawler.service.daemon import play
    from crawler.service.process import ServiceProcess
    from crawler.service.replay_state import replay_folder

    options, folder = None, state_folder(state_dir, config.state_dir)
    if replay:
        recordings = with_stream_names(read_recordings([*replay, *more_replays], file_format, say_note))
        options = ReplayOptions([localised(each, config) for each in recordings], speed or 1.0)
        folder = replay_folder(folder)
    process = ServiceProcess(config, config_path, folder)
    process.run(partial(play, process, options, port, shard, duration))
