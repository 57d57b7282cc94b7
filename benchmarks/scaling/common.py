"""The clock and the inputs that the families share."""

import resource
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from strategies import Series
from training.game_streams import stream

Timings = Iterator[tuple[str, float]]
REPEATS = 20
ENOUGH_SECONDS = 1.5


def cpu_seconds() -> float:
    """Of this process, and of the children that have ended."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU of a few runs, which leaves out loading. Slow work is run fewer times."""
    times: list[float] = []
    while len(times) < repeats and (sum(times) < ENOUGH_SECONDS or repeats == REPEATS):
        started = cpu_seconds()
        work()
        times.append(cpu_seconds() - started)
    return min(times)


async def awaited(work: Callable[[], Awaitable[object]]) -> float:
    times = []
    for _ in range(5):
        started = cpu_seconds()
        await work()
        times.append(cpu_seconds() - started)
    return min(times)


def series(rows: int, seed: int = 0, name: str = "s.json") -> Series:
    rng = np.random.default_rng(seed)
    values = np.sin(np.arange(rows) / 9) + rng.normal(0, 0.1, rows).cumsum() / 3 + rng.normal(0, 0.3, rows)
    return Series(name, 1.7e9 + 60.0 * np.arange(rows), values, rows)


def dated_table(rows: int) -> pd.DataFrame:
    """One series, five minutes apart."""
    return pd.DataFrame({"time": pd.date_range("2021-01-01", periods=rows, freq="5min"), "value": series(rows).values})


def monthly_panel(count: int) -> pd.DataFrame:
    """So many series of 100 months, in the long form."""
    months, names = pd.date_range("2000-01-01", periods=100, freq="MS"), [f"s{each}" for each in range(count)]
    values = np.concatenate([series(100, seed).values for seed in range(count)])
    return pd.DataFrame({"unique_id": np.repeat(names, 100), "ds": np.tile(months, count), "y": values})


def write_stream(path: Path, rows: int, seed: int = 0) -> Path:
    _, values = stream(np.random.default_rng(seed), max(2 * rows, 600))
    lines = (f"{1_700_000_000 + 60 * row},{value!r}\n" for row, value in enumerate(values[:rows].tolist()))
    path.write_text("time,value\n" + "".join(lines))
    return path
