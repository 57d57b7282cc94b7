from functools import partial
from pathlib import Path

import click

from crawler.cli._options import PATH, POSITIVE, config_option
from crawler.errors import InputError
from crawler.service.state_dir import state_folder


@click.command()
@config_option
@click.option("--state-dir", type=PATH, help="Where the state is kept.  [default: ~/.local/state/forecast-exchange]")
@click.option("--port", type=click.IntRange(0, 65535), help="The port; 0 takes any that is free.  [default: 8470]")
@click.option("--duration", type=POSITIVE, help="Stop after this many seconds.")
def command(config_path: Path | None, state_dir: Path | None, port: int | None, duration: float | None) -> None:
    """Host an exchange over HTTP, without playing on it."""
    from crawler.config import load_config
    from crawler.exchange.server.settings import DEFAULT_PORT

    config = load_config(config_path)
    if config.exchange.url:
        raise InputError("exchange.url names an exchange to play on, so this configuration is for `crawler run`.")
    from crawler.service.hosting import host
    from crawler.service.process import ServiceProcess

    port = next(each for each in (port, config.server.port, DEFAULT_PORT) if each is not None)
    process = ServiceProcess(config, config_path, state_folder(state_dir, config.state_dir, name="forecast-exchange"))
    process.run(partial(host, process, port, duration))
