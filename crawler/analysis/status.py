"""Reads the standing of a state folder, whether or not its daemon is running."""

import json
import math
import sqlite3
import time
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from crawler.errors import InputError
from crawler.game.names import RETIRED
from crawler.runtime.database import has_table, read_note, reading

MAX_SHOWN = 5
PULSE_LASTS = 30.0
"""A daemon that has not been heard from for this long was killed, or is stuck."""

Rows = list[dict[str, Any]]

_MOST_TRUSTED = """(SELECT strategy FROM strategy_scores s WHERE (s.stream, s.delay) = (h.stream, h.delay)
    ORDER BY weight DESC LIMIT 1)"""


def read_status(folder: Path) -> dict[str, Any]:
    with reading(folder) as connection:
        if has_table(connection, "exchange_streams") and not has_table(connection, "horizons"):
            streams = _rows(connection, "SELECT count(*) AS streams FROM exchange_streams")[0]
            return {**streams, "leaderboard": _leaderboard(connection)}
        return player_status(connection, folder)


def player_status(connection: sqlite3.Connection, folder: Path, shown: int = MAX_SHOWN) -> dict[str, Any]:
    require_play(connection, folder)
    player, account = read_note(connection, "player") or {}, read_note(connection, "account") or {}
    totals = _rows(
        connection,
        """SELECT count(DISTINCT iif(submissions > 0 AND delay > 0, stream, NULL)) AS streams,
        count(DISTINCT iif(settlements > 0 AND delay > 0, stream, NULL)) AS streams_paid,
        coalesce(sum(playing), 0) AS horizons, coalesce(sum(submissions), 0) AS submissions,
        coalesce(sum(settlements), 0) AS settlements, total(total - subsidy) AS skill,
        total(subsidy) AS subsidy FROM horizons""",
    )[0]
    ranked = f"""SELECT *, {_MOST_TRUSTED} AS strategy FROM (
        SELECT stream, delay, total - subsidy AS skill, settlements, playing FROM horizons
        WHERE (total - subsidy) * :sign > 0 AND delay > 0 ORDER BY skill * :sign DESC LIMIT :shown) h"""
    idle = """SELECT reason, count(*) AS horizons, min(stream) AS example FROM horizons
        WHERE delay > 0 AND NOT playing GROUP BY 1 ORDER BY 2 DESC LIMIT 20"""
    ignored = "SELECT reason, count(*) AS streams, min(stream) AS example FROM ignored GROUP BY 1 ORDER BY 2 DESC"
    strategies = """SELECT strategy, sum(weight) / sum(sum(weight)) OVER () AS weight, count(*) AS horizons
        FROM strategy_scores GROUP BY 1 ORDER BY 2 DESC"""
    return {
        "name": player.get("name"),
        "url": player.get("url"),
        **_pulse(connection),
        "balance": account.get("balance", 0.0),
        "rank": account.get("rank") if totals["settlements"] else None,
        "players": account.get("players"),
        **totals,
        "best": _rows(connection, ranked, sign=1, shown=shown),
        "worst": _rows(connection, ranked, sign=-1, shown=shown),
        "not_playing": _rows(connection, idle),
        "ignored": _rows(connection, ignored, "ignored"),
        "strategies": _rows(connection, strategies),
        "faults": _faults(connection),
        "leaderboard": _leaderboard(connection),
    }


def explain_stream(folder: Path, given: str) -> dict[str, Any]:
    """Whether and why each horizon of a stream is played, what it has paid, and which strategies are trusted."""
    with reading(folder) as connection:
        require_play(connection, folder)
        name = given if given.endswith((".json", ".html")) else f"{given}.json"
        horizons = _rows(
            connection,
            """SELECT delay, playing, reason, submissions, settlements, total - subsidy AS skill, subsidy,
            iif(settlements, edge, NULL) AS edge, doubt FROM horizons WHERE stream = :name AND delay > 0""",
            name=name,
        )
        for row in horizons:
            doubt = row.pop("doubt")
            row["edge_error"] = math.sqrt(doubt) if row["settlements"] and math.isfinite(doubt) else None
        query = "SELECT reason FROM ignored WHERE stream IN (:name, :given)"
        ignored = _rows(connection, query, "ignored", name=name, given=given)
        if not horizons and not ignored:
            raise InputError(f"The crawler has not seen a stream called {name!r}.{_suggestion(connection, name)}")
        query = "SELECT delay, strategy, weight, crps FROM strategy_scores WHERE stream = :name ORDER BY 1, 3 DESC"
        return {
            "stream": name,
            "ignored": ignored[0]["reason"] if ignored else None,
            "horizons": horizons,
            "strategies": _rows(connection, query, name=name),
            "faults": [
                fault
                for fault in _faults(connection)
                if any(example.rpartition("::")[2] == name for example in fault["examples"])
            ],
            "leaderboard": _leaderboard(connection, name),
        }


def require_play(connection: sqlite3.Connection, folder: Path) -> None:
    if not has_table(connection, "strategy_scores"):
        raise InputError(f"No crawler has played from {folder} yet.")


def _pulse(connection: sqlite3.Connection) -> dict[str, Any]:
    pulse = read_note(connection, "pulse") or {"running": False, "time": None}
    running = pulse["running"] and time.time() - pulse["time"] < PULSE_LASTS
    live = {key: pulse.get(key) if running else None for key in ("trouble", "late")}
    return {"running": running, "seen_at": pulse["time"], **live}


def _faults(connection: sqlite3.Connection) -> Rows:
    rows = _rows(connection, "SELECT * FROM faults ORDER BY last_at DESC", "faults")
    return [row | {"examples": json.loads(row["examples"])} for row in rows]


def _leaderboard(connection: sqlite3.Connection, stream: str | None = None) -> Rows:
    """The embedded exchange's own books: overall, or on one stream."""
    balance, where = ("won", "WHERE stream = :stream") if stream else ("balance", "")
    return _rows(
        connection,
        f"""SELECT name, {balance} AS balance, settlements, code = :code AS ours FROM exchange_players JOIN (
        SELECT code, sum(settlements) AS settlements, total(total) AS won FROM exchange_earnings {where} GROUP BY code
        ) USING (code) ORDER BY 2 DESC""",
        "exchange_earnings",
        code=(read_note(connection, "player") or {}).get("code"),
        stream=stream,
    )


def _suggestion(connection: sqlite3.Connection, name: str) -> str:
    query = "SELECT DISTINCT stream FROM horizons WHERE stream != ? ORDER BY substr(stream, 1, 2) != ? LIMIT 1000"
    known = [row[0].removesuffix(".json") for row in connection.execute(query, [RETIRED.stream, name[:2]])]
    close = get_close_matches(name.removesuffix(".json"), known, 1)
    return f" Did you mean {close[0]!r}?" if close else " `crawler export` lists those that it has."


def _rows(connection: sqlite3.Connection, query: str, needs: str | None = None, **parameters: Any) -> Rows:
    """None, if the table that it `needs` has not been made."""
    if needs and not has_table(connection, needs):
        return []
    return [dict(row) for row in connection.execute(query, parameters)]
