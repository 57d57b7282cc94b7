"""Reads the standing of a state folder, whether or not its daemon is running."""

import sqlite3
from pathlib import Path
from typing import Any

from crawler.errors import InputError
from crawler.runtime.database import has_table, read_note, reading

SHOWN = 5


def read_status(folder: Path) -> dict[str, Any]:
    with reading(folder) as connection:
        if not has_table(connection, "strategy_scores"):
            if not has_table(connection, "exchange_streams"):
                raise InputError(f"No crawler has played from {folder} yet.")
            streams = _rows(connection, "SELECT count(*) AS streams FROM exchange_streams")[0]
            return {**streams, "leaderboard": _leaderboard(connection, None)}
        player = read_note(connection, "player") or {}
        account = read_note(connection, "account") or {}
        totals = _rows(
            connection,
            """SELECT count(DISTINCT iif(submissions > 0, stream, NULL)) AS streams,
            count(DISTINCT iif(settlements > 0, stream, NULL)) AS streams_paid,
            coalesce(sum(playing), 0) AS horizons, coalesce(sum(submissions), 0) AS submissions,
            coalesce(sum(settlements), 0) AS settlements, total(total - subsidy) AS skill,
            total(subsidy) AS subsidy FROM horizons""",
        )[0]
        ranked = """SELECT stream, delay, total - subsidy AS skill, settlements, playing FROM horizons
            WHERE (total - subsidy) * :sign > 0 ORDER BY skill * :sign DESC LIMIT :shown"""
        return {
            "name": player.get("name"),
            "url": player.get("url"),
            "balance": account.get("balance", 0.0),
            "rank": account.get("rank"),
            "players": account.get("players"),
            **totals,
            "best": _rows(connection, ranked, sign=1, shown=SHOWN),
            "worst": _rows(connection, ranked, sign=-1, shown=SHOWN),
            "not_playing": _rows(
                connection,
                "SELECT reason, count(*) AS horizons FROM horizons WHERE NOT playing GROUP BY 1 ORDER BY 2 DESC",
            ),
            "strategies": _rows(
                connection,
                """SELECT strategy, avg(weight) AS weight, count(*) AS horizons FROM strategy_scores
                GROUP BY 1 ORDER BY 2 DESC""",
            ),
            "leaderboard": _leaderboard(connection, player.get("code")),
        }


def _leaderboard(connection: sqlite3.Connection, code: str | None) -> list[dict[str, Any]]:
    """The embedded exchange's own books."""
    if not has_table(connection, "exchange_earnings"):
        return []
    return _rows(
        connection,
        """SELECT name, balance, settlements, code = :code AS ours FROM exchange_players
        JOIN (SELECT code, sum(settlements) AS settlements FROM exchange_earnings GROUP BY code) USING (code)
        ORDER BY balance DESC""",
        code=code,
    )


def _rows(connection: sqlite3.Connection, query: str, **parameters: Any) -> list[dict[str, Any]]:
    return [dict(row) for row in connection.execute(query, parameters)]
