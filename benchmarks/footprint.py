"""What a plain `crawler run` writes to disk, and the memory that it and its workers hold."""

import contextlib
import os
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
@click.option("--first-start", is_flag=True, help="Start with no compiled kernels.")
def main(minutes: int, every: int, first_start: bool) -> None:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "crawler", "run", "--state-dir", folder]
        environment = os.environ | ({"NUMBA_CACHE_DIR": cache} if first_start else {})
        daemon = psutil.Popen(command, stderr=subprocess.DEVNULL, env=environment)
        try:
            for minute in range(every, minutes + 1, every):
                peak = _peak_resident(daemon, 60 * every)
                family = [daemon, *daemon.children(recursive=True)]
                memory = [each.memory_full_info() for each in family]
                resident, shared_once = (sum(getattr(each, kind) for each in memory) / 1e6 for kind in ("rss", "pss"))
                stored = sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6
                click.echo(
                    f"{minute:3} min: {sum(each.io_counters().write_bytes for each in family) / 1e6:.1f} MB written, "
                    f"{stored:.1f} MB stored, {resident:.0f} MB resident ({shared_once:.0f} proportional) "
                    f"in {len(family)} processes, {peak:.0f} MB at most, "
                    f"{sum(sum(each.cpu_times()[:2]) for each in family):.0f} s of CPU"
                )
        finally:
            daemon.terminate()
            daemon.wait()
        click.echo(f"After the stop: {sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6:.1f} MB stored")


def _peak_resident(daemon: psutil.Process, seconds: float) -> float:
    """The most megabytes that the daemon and its workers hold together, looking once a second."""
    peak, end = 0, time.monotonic() + seconds
    while time.monotonic() < end:
        time.sleep(1)
        with contextlib.suppress(psutil.NoSuchProcess):  # a worker has just ended
            peak = max(peak, sum(each.memory_info().rss for each in [daemon, *daemon.children(recursive=True)]))
    return peak / 1e6


if __name__ == "__main__":
    main()
