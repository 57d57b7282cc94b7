from pathlib import Path
from typing import Any

import click

from crawler.cli._options import chosen_folder, config_option, json_option, print_json, state_option
from crawler.cli._tables import print_table


@click.command()
@state_option
@config_option
@json_option
def command(state_dir: Path | None, config_path: Path | None, as_json: bool) -> None:
    """Show the balance, the best and worst horizons and the strategies' weights."""
    from crawler.analysis.status import read_status

    status = read_status(chosen_folder(state_dir, config_path))
    if as_json:
        print_json(status)
    else:
        _show(status)


def _show(status: dict[str, Any]) -> None:
    rows: list[tuple[object, ...]]
    click.echo(
        "An exchange that carries {streams} streams\n".format(**status)
        if "name" not in status
        else "{name}: balance {balance:+.2f} (skill {skill:+.2f}, subsidy {subsidy:+.2f})\n"
        "Playing {horizons} horizons; {streams} streams entered, {submissions} submissions, "
        "{settlements} settlements\n".format(**status)
    )
    if board := status["leaderboard"]:
        rows = [(row["name"], f"{row['balance']:+.2f}", row["settlements"]) for row in board]
        print_table("Leaderboard", ["player", "balance", "settlements"], rows)
    for side in ("best", "worst"):
        rows = [
            (row["stream"], row["delay"], f"{row['skill']:+.2f}", row["settlements"]) for row in status.get(side, ())
        ]
        if rows:
            print_table(f"{side.title()} horizons", ["stream", "delay", "skill", "settlements"], rows)
    if strategies := status.get("strategies"):
        rows = [(row["strategy"], f"{row['weight']:.0%}", row["horizons"]) for row in strategies]
        print_table("Strategies", ["strategy", "mean weight", "horizons"], rows)
    if idle := status.get("not_playing"):
        print_table("Not playing", ["reason", "horizons"], [row.values() for row in idle])
