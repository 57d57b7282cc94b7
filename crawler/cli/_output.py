"""Files that commands write."""

from pathlib import Path

import click

from crawler.errors import InputError


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    click.echo(f"Wrote {path}", err=True)
