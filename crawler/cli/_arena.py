"""The part of `crawler status` about TS-Arena."""

from pathlib import Path
from typing import Any

import click

from crawler.cli._tables import print_table
from crawler.runtime.text import printable


def arena_status(folder: Path) -> dict[str, Any]:
    """The `ts_arena` item of the status, if the folder has played there."""
    from crawler.contests.ts_arena.store import read_arena
    from crawler.runtime.database import reading

    with reading(folder) as connection:
        return {"ts_arena": arena} if (arena := read_arena(connection)) else {}


def show_arena(arena: dict[str, Any], condition: str) -> None:
    click.secho(printable(f"TS-Arena, as {arena['entrant']}: {condition}"), bold=True)
    counts = ", ".join(f"{count:,} {state}" for state, count in arena["states"].items())
    click.echo(f"Rounds: {counts or 'none has been open yet'}")
    if arena["mase"] is not None:
        click.echo(
            "MASE {mase:.3f}; better than the naive forecast on {beat_naive:,} of {scored:,} series".format(**arena)
        )
    click.echo()
    rows = [
        (
            row["round"],
            row["name"],
            row["state"],
            "{accepted} of {series}".format(**row),
            *(None if row[key] is None else f"{row[key]:.3f}" for key in ("mase", "quantile_loss")),
            "{beat_naive} of {scored}".format(**row) if row["scored"] else None,
        )
        for row in arena["rounds"]
    ]
    if rows:
        headings = ["round", "name", "state", "accepted", "MASE", "quantile loss", "beat naive"]
        print_table("Latest rounds (the naive forecast scores 1; lower is better)", headings, rows, words=3)
