"""Files that commands write."""

from pathlib import Path

import click

from crawler.errors import InputError


def report_path(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """In `--report a.csv b.csv` the report's name was forgotten, and a.csv must not pay for that."""
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"the report's file must end in .html, and {path} does not.")
    return path


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    click.echo(f"Wrote {path}", err=True)
