"""Files that commands write."""

from pathlib import Path

import click

from crawler.errors import InputError


def report_path(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """Check that the report's path ends in .html, so that `--report a.csv b.csv` cannot overwrite a.csv."""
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
