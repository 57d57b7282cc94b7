"""What a plain `crawler run` writes to disk, and the memory that it and its workers hold."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import psutil


@click.command(help=__doc__)
@click.option("--minutes", default=60, show_default=True)
@click.option("--every", default=5, show_default=True, help="Minutes between reports.")
def main(minutes: int, every: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "crawler", "run", "--state-dir", folder]
        daemon = psutil.Popen(command, stderr=subprocess.DEVNULL)
        try:
            for minute in range(every, minutes + 1, every):
                time.sleep(60 * every)
                family = [daemon, *daemon.children(recursive=True)]
                memory = [each.memory_full_info() for each in family]
                resident, shared_once = (sum(getattr(each, kind) for each in memory) / 1e6 for kind in ("rss", "pss"))
                stored = sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6
                click.echo(
                    f"{minute:3} min: {sum(each.io_counters().write_bytes for each in family) / 1e6:.1f} MB written, "
                    f"{stored:.1f} MB stored, {resident:.0f} MB resident ({shared_once:.0f} proportional) "
                    f"in {len(family)} processes, {sum(sum(each.cpu_times()[:2]) for each in family):.0f} s of CPU"
                )
        finally:
            daemon.terminate()
            daemon.wait()
        click.echo(f"After the stop: {sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6:.1f} MB stored")


if __name__ == "__main__":
    main()
