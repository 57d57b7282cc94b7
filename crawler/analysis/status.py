"""Reads the status of a state folder, whether or not its daemon is running."""

import sqlite3
import time
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from crawler.analysis.problem_log import count_ignored, read_faults, why_ignored
from crawler.errors import InputError
from crawler.exchange.embedded.store import count_streams, read_leaderboard
from crawler.exchange.server.accuracy import read_own_accuracy
from crawler.play import ledger, strategy_scores
from crawler.runtime.database import has_table, read_note, reading
from crawler.runtime.queries import Rows
from crawler.watch.records import read_watch, read_watched_names, read_watched_stream

MAX_SHOWN = 5
WATCHED_SHOWN = 10
HEARTBEAT_TIMEOUT_SECONDS = 50.0
"""A daemon that has not been heard from for this long was killed, or is stuck."""


def read_status(folder: Path) -> dict[str, Any]:
    """The player's status, or the exchange's if the folder is that of `crawler exchange`."""
    with reading(folder) as connection:
        if not has_table(connection, "horizons") and (streams := count_streams(connection)) is not None:
            return {"streams": streams, "leaderboard": _leaderboard(connection)}
        return player_status(connection, folder)


def player_status(connection: sqlite3.Connection, folder: Path, shown: int = MAX_SHOWN) -> dict[str, Any]:
    """What `crawler status --json` prints, with up to `shown` best and worst horizons."""
    require_play(connection, folder)
    player, account = read_note(connection, "player") or {}, read_note(connection, "account") or {}
    totals, accuracy = ledger.read_totals(connection), read_own_accuracy(connection) or {}

    def ranked(sign: int) -> Rows:
        return [
            row | {"strategy": strategy_scores.leading_strategy(connection, row["stream"], row["delay"])}
            for row in ledger.rank_horizons(connection, sign, shown)
        ]

    return {
        "name": player.get("name"),
        "url": player.get("url"),
        **_liveness(connection),
        "watch": read_watch(connection, WATCHED_SHOWN),
        "balance": account.get("balance", 0.0),
        "rank": account.get("rank") if totals["settlements"] else None,
        "players": account.get("players"),
        **totals,
        "relative_crps": accuracy.get("relative_crps"),
        "best": ranked(1),
        "worst": ranked(-1),
        "not_playing": ledger.count_not_playing(connection),
        "ignored": count_ignored(connection),
        "strategies": strategy_scores.overall_weights(connection),
        "faults": read_faults(connection),
        "leaderboard": _leaderboard(connection),
    }


def explain_stream(folder: Path, given: str) -> dict[str, Any]:
    """Whether and why each horizon of a stream is played, what it has paid, and the strategies' weights."""
    with reading(folder) as connection:
        require_play(connection, folder)
        name = given if given.endswith((".json", ".html")) else f"{given}.json"
        horizons, ignored = ledger.read_stream(connection, name), why_ignored(connection, name, given)
        watched = read_watched_stream(connection, name.removesuffix(".json"))
        if not horizons and not ignored and not watched:
            raise InputError(f"The crawler has not seen a stream called {name!r}.{_suggestion(connection, name)}")
        accuracy = read_own_accuracy(connection) or {"horizons": []}
        return {
            "stream": name,
            "ignored": ignored,
            "watch": watched,
            "horizons": horizons,
            "accuracy": [row for row in accuracy["horizons"] if row["stream"] == name],
            "strategies": strategy_scores.stream_scores(connection, name),
            "faults": [fault for fault in read_faults(connection) if _concerns(fault, name)],
            "leaderboard": _leaderboard(connection, name),
        }


def require_play(connection: sqlite3.Connection, folder: Path) -> None:
    """Raise InputError unless a crawler has run on the folder."""
    if not strategy_scores.has_scores(connection):
        raise InputError(f"No crawler has played from {folder} yet.")


def _concerns(fault: dict[str, Any], stream: str) -> bool:
    return any(example.rpartition("::")[2] == stream for example in fault["examples"])


def _liveness(connection: sqlite3.Connection) -> dict[str, Any]:
    heartbeat = read_note(connection, "pulse") or {"running": False, "time": None}
    running = heartbeat["running"] and time.time() - heartbeat["time"] < HEARTBEAT_TIMEOUT_SECONDS
    live = {key: heartbeat.get(key) if running else None for key in ("trouble", "late")}
    return {"running": running, "seen_at": heartbeat["time"], **live}


def _leaderboard(connection: sqlite3.Connection, stream: str | None = None) -> Rows:
    return read_leaderboard(connection, (read_note(connection, "player") or {}).get("code"), stream)


def _suggestion(connection: sqlite3.Connection, name: str) -> str:
    known = [each.removesuffix(".json") for each in ledger.read_stream_names(connection, name[:2])]
    known += read_watched_names(connection, name[:2])
    close = get_close_matches(name.removesuffix(".json"), known, 1)
    return f" Did you mean {close[0]!r}?" if close else " `crawler export` lists those that it has."
