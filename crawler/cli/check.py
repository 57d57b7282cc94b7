from pathlib import Path

import click

from crawler.cli._options import PATH, config_option


@click.command()
@click.argument("files", type=PATH, nargs=-1)
@config_option
def command(files: tuple[Path, ...], config_path: Path | None) -> None:
    """Validate configuration files."""
    from crawler.config import load_config

    paths = [*files, *([config_path] if config_path else [])]
    if not paths:
        raise click.UsageError("Name a file to check.")
    for path in paths:
        load_config(path)
        click.echo(f"{path}: valid")
