"""The commands, each as a whole process."""

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.scaling.common import Timings, dated_table, monthly_panel, seconds, write_stream

PLUGIN = Path(__file__).parents[2] / "config/plugins/drift.py"


@contextlib.contextmanager
def workspace() -> Iterator[tuple[Path, Callable[..., Timings]]]:
    """A folder, and the timer of command lines that run in it."""
    with tempfile.TemporaryDirectory() as folder:

        def run(line: str) -> None:
            done = subprocess.run([sys.executable, "-m", "crawler", *line.split()], capture_output=True, cwd=folder)
            assert done.returncode == 0, (line, done.stderr.decode()[-2000:])

        def timed(*lines: str | tuple[str, object], repeats: int = 2) -> Timings:
            """A line may be a template and its value, which the label leaves out."""
            for line in lines:
                label, value = (line, None) if isinstance(line, str) else line
                yield label.format("N"), seconds(lambda: run(label.format(value)), repeats)  # noqa: B023

        yield Path(folder), timed


def forecasts(rows: int) -> Timings:
    """By the rows of the file. A panel has a series of 100 rows for each 1,000, and N is a hundredth of the rows."""
    with workspace() as (folder, timed):
        dated_table(rows).to_csv(folder / "a.csv", index=False)
        dated_table(rows).to_parquet(folder / "a.parquet")
        monthly_panel(rows // 1000).to_csv(folder / "panel.csv", index=False)
        yield from timed(
            "forecast a.csv",
            "forecast a.parquet",
            "forecast a.csv --horizons 1h,1d,1w",
            "forecast a.csv --until 1e6",
            "forecast a.csv --timezone Asia/Tokyo --holidays JP",
            "forecast a.csv --plot a.png",
            *((f"forecast a.csv --steps {{}}{more}", rows // 100) for more in ("", " --out b.csv", " --json")),
            *(f"forecast panel.csv --jobs 1{more}" for more in ("", " --out b.csv", " --json", " --until 99")),
        )


def backtests(rows: int) -> Timings:
    """By the rows of the file. A panel's series have 100 rows."""
    with workspace() as (folder, timed):
        write_stream(folder / "a.csv", rows, seed=3)
        monthly_panel(rows // 100).to_csv(folder / "panel.csv", index=False)
        (folder / "kde.yaml").write_text("strategies: [{use: [kde]}]")
        options = ("", "--steps 12", "--horizons 1h,1d", "--rules classic", "--scenarios-out out", "--alerts-out b.csv")
        options += ("--against kde.yaml --jobs 1", "--sweep ar.lags=4,8 --jobs 1")
        yield from timed(*(f"backtest a.csv {each}" for each in options), "report a.csv")
        yield from timed(*(f"backtest panel.csv --steps 1 --jobs 1 {each}" for each in ("", "--confidence")))


def commands(streams: int) -> Timings:
    """By the streams in the state folder, all played and watched. A configuration has a tenth as many feeds."""
    with workspace() as (folder, timed):
        feeds = [{"name": f"f{each}", "machine": "load"} for each in range(streams // 10)]
        (folder / "feeds.yaml").write_text(f"feeds: {feeds}")
        (folder / "drift.py").write_text(PLUGIN.read_text())
        (folder / "c.yaml").write_text("{exchange: {rivals: [baseline]}, watch: {include: '*'}, state_dir: state}")
        (folder / "idle.yaml").write_text("{exchange: {rivals: [], demo: []}, state_dir: state}")
        rows = (f"s{each},{1.7e9 + 60 * row},{row * each % 7}\n" for row in range(16) for each in range(streams))
        (folder / "panel.csv").write_text("series,time,value\n" + "".join(rows))
        yield from timed(("run --config c.yaml --replay panel.csv --speed {}", 6e4 / streams), repeats=1)
        yield from timed("init watcher", repeats=1)
        yield from timed("--help", "strategies", "schema", "check feeds.yaml", "check drift.py")
        lines = ("key", "status", "status s1", "status --json", "report", "export", "export balances", "withdraw s1")
        yield from timed(*(f"{line} --config c.yaml" for line in lines))
        # Only once, since it discards the replayed streams that lie in the future.
        yield from timed("exchange --config idle.yaml --port 0 --duration 0.1", repeats=1)
        yield from timed("export standings --config c.yaml")
