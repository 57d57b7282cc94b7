"""A host's overall leaderboard."""

import heapq
from typing import Any

from crawler.exchange.remote.messages import number, request
from crawler.exchange.remote.retrying import RetryingClient, sanitized


async def fetch_leaderboard(http: RetryingClient, limit: int) -> dict[str, float]:
    """The best players' winnings, by name. Raises ExchangeError."""

    def read(board: Any) -> dict[str, float]:
        rows = ((sanitized(name), number(won)) for name, won in board.items())
        return dict(heapq.nlargest(limit, rows, key=lambda row: row[1]))

    return await http.call(request("GET", "overall"), read, attempts=1)
