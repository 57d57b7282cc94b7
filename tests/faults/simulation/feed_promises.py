"""What must hold of a daemon with feeds, judged against what the sources hold. Each check gives a line a breach."""

import numpy as np

from crawler.exchange.embedded.point_store import read_points
from tests.faults.simulation.promises import UNFORESEEN
from tests.faults.simulation.sources import PAST_ROWS, PERIOD, TOKEN
from tests.support import START

PLAYED, STEADY, VISITOR = ("file.json", "metric.json"), "pods.steady.json", "pods.visitor.json"


def after_a_storm(day):
    known = {series.name: series for series in day.crawler.snapshot().series([*PLAYED, STEADY])}
    if len(known) < 3:
        return [f"not served: only {list(known)} are known"]
    day.recoveries += 2
    breaches = [*rows_whole(day, known["file.json"]), *metric_whole(day, known["metric.json"]), *served(day, known)]
    breaches += metric_whole(day, known[STEADY])
    return [f"{line}, at {day.driver.now() - START:.0f} s" for line in breaches]


def at_the_end(day):
    checks = exchange_bounded, visitor_dropped, downloads_deleted, token_kept, nothing_unforeseen
    return [line for check in checks for line in check(day)]


def rows_whole(day, series):
    """The stream's history has had each row of the file once and in order, with its own time if that was sound."""
    rows = np.arange(series.count)[-len(series.values) :]
    if not 0 <= len(day.writer.times) - series.count <= 2 or (series.values != rows).any():
        yield f"rows lost or repeated: {series.count} of {len(day.writer.times)}"
    elif (np.abs(series.times - np.array(day.writer.times)[rows]) > 0).any():
        yield "rows moved in time"


def metric_whole(day, series):
    """It has had its past, and has no gap of two periods and no value under another time."""
    if series.count < PAST_ROWS - 1 or np.diff([*series.times, day.driver.now() - PERIOD]).max() >= 2 * PERIOD:
        yield f"readings lost: {series.count} of {series.name} known"
    if np.abs(series.values - series.times).max() > 1:
        yield "readings moved in time"


def served(day, known):
    for name in PLAYED:
        series, pool = known[name], day.engine.streams[name].pools[70]
        if "us" not in pool.newest or pool.newest["us"].live_at - 70 < series.times[-1] - 900:
            yield f"not served: {name}"


def exchange_bounded(day):
    """An hour after the last backfill it keeps `history` points of each stream. It stores those, and a bounded log."""
    streams = day.engine.streams
    stored = {name: times for name, times, _ in read_points(day.database.connection)}
    counts = {name: len(stream.times) for name, stream in streams.items()}
    surplus = sum(len(stored[name]) - count for name, count in counts.items())
    if (
        [counts.get(name) for name in PLAYED] != [2048] * 2
        or counts[STEADY] > 512
        or surplus > 1024 + 256 * len(counts)
    ):
        yield f"points stored: {counts}, and {surplus} more"
    if any(stored[name][-len(stream.times) :] != stream.times for name, stream in streams.items()):
        yield "points stored: not those that are kept"


def visitor_dropped(day):
    if VISITOR in day.engine.streams or VISITOR in day.crawler.snapshot().streams:
        yield "still followed: the series that left"


def downloads_deleted(day):
    for table in ("history_downloads", "history_streams", "history_pages"):
        if day.database.connection.execute(f"SELECT * FROM {table}").fetchone():
            yield f"history left over: {table}"


def token_kept(day):
    files = {path.name: path.read_bytes() for path in (day.folder / "state").iterdir()}
    for place, content in ({"log": repr(day.logs).encode()} | files).items():
        if TOKEN.encode() in content:
            yield f"token leaked: {place}"


def nothing_unforeseen(day):
    unforeseen = (
        *UNFORESEEN,
        "strategy_failed",
        "history_rewritten",
        "history_cut",
        "streams_lapsed",
        "points_dropped",
    )
    for event, reason in {(entry["event"], entry.get("reason") or entry.get("exception")) for entry in day.logs}:
        if event in unforeseen:
            yield f"unforeseen: {event}: {reason}"
