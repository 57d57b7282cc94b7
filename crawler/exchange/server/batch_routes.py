"""The routes that take many polls, or many submissions, in one request."""

import asyncio
from collections.abc import Callable

import numpy as np

from crawler.exchange.batch_format import FLOAT, MAX_POINTS, Item, ItemResult, read_items, write_results
from crawler.exchange.embedded.engine import Engine
from crawler.exchange.interface import Refused
from crawler.exchange.server.access import AccessControl
from crawler.exchange.server.call import ApiCall, HttpError
from crawler.exchange.server.player_routes import PlayerRoutes
from crawler.game.names import Horizon

RefusalHandler = Callable[[ApiCall, Refused | HttpError], HttpError]


class BatchRoutes:
    """The handlers of batches. Each item counts against the rate limit, and is refused, as a request of its own is."""

    def __init__(self, engine: Engine, access: AccessControl, players: PlayerRoutes, refuse: RefusalHandler) -> None:
        """`refuse` records a refusal, and gives its status."""
        self._engine, self._access, self._players, self._refuse = engine, access, players, refuse

    def points(self, call: ApiCall) -> bytes:
        def newest_points(item: Item) -> bytes:
            stream = self._engine.streams.get(item.stream)
            return np.concatenate(stream.newest_points(item.number), dtype=FLOAT).tobytes() if stream else b""

        items = _items(call)
        if sum(item.number for item in items) > MAX_POINTS:
            raise HttpError(413, f"one request may ask for {MAX_POINTS:,} points in all; /lagged gives more")
        return self._answer_each(call, items, newest_points)

    def submissions(self, call: ApiCall) -> bytes:
        def submit(item: Item) -> bytes:
            self._players.enter(player, Horizon(item.stream, item.number), np.frombuffer(item.floats, FLOAT))
            return b""

        if not call.key:
            raise HttpError(401, "this route needs `Authorization: Bearer KEY`")
        player = self._access.register(call, call.key, "player")
        return self._answer_each(call, _items(call), submit)

    def _answer_each(self, call: ApiCall, items: list[Item], handle: Callable[[Item], bytes]) -> bytes:
        now = asyncio.get_running_loop().time()
        results: list[ItemResult] = []
        try:
            for item in items:
                if results:  # the request itself was counted for the first
                    self._access.count_request(call.address, now)
                try:
                    results.append((200, handle(item)))
                except (Refused, HttpError) as refusal:
                    results.append(_failure(self._refuse(call, refusal)))
        except HttpError as over_the_rate:
            results += [_failure(over_the_rate)] * (len(items) - len(results))
        return write_results(results)


def _items(call: ApiCall) -> list[Item]:
    try:
        return read_items(call.body)
    except ValueError as error:
        raise HttpError(400, str(error)) from None


def _failure(error: HttpError) -> ItemResult:
    return error.status, str(error).encode()
