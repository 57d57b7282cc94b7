"""Kills a real daemon with SIGKILL at random moments, and audits its database after each kill."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import click

from tests.faults.kills import busy_daemon, kill_repeatedly


@click.command(help=__doc__)
@click.option("--folders", default=8, help="Each is new, so that the very first start is killed too.")
@click.option("--kills", default=25, help="For each folder.")
def main(folders: int, kills: int) -> None:
    totals: Counter[str] = Counter()
    for seed in range(folders):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            totals.update(kill_repeatedly(busy_daemon(folder, sys.executable), folder / "state", kills, seed))
        print(dict(totals), flush=True)


if __name__ == "__main__":
    main()
