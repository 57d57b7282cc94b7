"""The horizons that the user has left by hand. They are listed in a file, which a running daemon watches."""

from collections.abc import Callable, Iterable
from pathlib import Path

from crawler.runtime.jobs import Job
from crawler.runtime.private_files import write_private

FILE_NAME = "withdrawn"
WATCH_SECONDS = 1.0


def horizon_pattern(given: str) -> str:
    """The pattern for a horizon, or for all the horizons of a stream."""
    pattern = given.strip().removesuffix(".json")
    return pattern if "::" in pattern else f"*::{pattern}"


def read_withdrawals(folder: Path) -> tuple[str, ...]:
    path = folder / FILE_NAME
    return tuple(map(horizon_pattern, path.read_text().split())) if path.exists() else ()


def write_withdrawals(folder: Path, patterns: Iterable[str]) -> None:
    lines = "".join(f"{pattern}\n" for pattern in dict.fromkeys(patterns))
    write_private(folder / FILE_NAME, lines.encode(), for_folder_owner=True)


def withdrawals_job(folder: Path, on_change: Callable[[tuple[str, ...]], None]) -> Job:
    async def watch() -> None:
        on_change(read_withdrawals(folder))

    on_change(read_withdrawals(folder))
    return Job("withdrawals", watch, WATCH_SECONDS, wall_clock=True)
