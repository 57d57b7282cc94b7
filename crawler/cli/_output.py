"""What commands print and write."""

import json
from pathlib import Path
from typing import Any

import click

from crawler.errors import InputError
from crawler.runtime.text import printable


def report_path(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """Check that the report's path ends in .html, so that `--report a.csv b.csv` cannot overwrite a.csv."""
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"the report's file must end in .html, and {path} does not.")
    return path


def write_file(path: Path, content: str | bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    click.echo(f"Wrote {path}", err=True)


def print_json(document: Any) -> None:
    """Print a document as JSON, with null for NaN."""
    import orjson

    def prepared(value: Any) -> Any:
        """Text is left to the standard encoder, which escapes all that is not ASCII. So are integers of any size."""
        if isinstance(value, dict):
            return {printable(str(key)): prepared(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return list(map(prepared, value))
        return orjson.Fragment(json.dumps(value)) if isinstance(value, str | int) else value

    click.echo(orjson.dumps(prepared(document), option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY))


def say_note(text: str) -> None:
    click.echo(f"Note: {printable(text)}", err=True)


def say_compiling() -> None:
    click.echo("Compiling the numerical kernels that this needs. Later runs reuse them.", err=True)
