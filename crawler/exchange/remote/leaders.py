"""A host's overall leaderboard."""

import heapq
from typing import Any

from crawler.exchange.remote.caller import Caller, quoted
from crawler.exchange.remote.messages import number, request


async def fetch_leaders(caller: Caller, most: int) -> dict[str, float]:
    """The best players' winnings, by name. Raises ExchangeError."""

    def read(board: Any) -> dict[str, float]:
        rows = ((quoted(name), number(won)) for name, won in board.items())
        return dict(heapq.nlargest(most, rows, key=lambda row: row[1]))

    return await caller.call(request("GET", "overall"), read, attempts=1)
