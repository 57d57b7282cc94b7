"""The embedded exchange as one player in the same process sees it."""

from collections.abc import Callable

import numpy as np

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.embedded.state import Stream
from crawler.exchange.interface import NO_FACTS, Account, Crowd, Listing
from crawler.game.names import Horizon
from crawler.game.rules import Terms
from strategies.compiled import Floats


class EmbeddedClient:
    """The Exchange interface for one player, as direct calls to an engine."""

    concurrency = 1

    def __init__(self, engine: Engine, code: str, name: str) -> None:
        self._engine = engine
        self._player = engine.join(code, name)
        self._player.is_local = True

    async def terms(self) -> Terms:
        return self._engine.terms

    async def streams(self) -> dict[str, Listing]:
        return {name: self.listing(name) for name in self._engine.streams}

    def listing(self, name: str) -> Listing:
        engine = self._engine
        stream, facts = engine.streams[name], engine.facts.get(name, NO_FACTS)
        return Listing(stream.budget, facts.feed is not None, facts, engine.late_history, engine.points_kept_of(stream))

    def announce_own_streams(self, announce: Callable[[str, Listing, float], None]) -> None:
        """Call `announce` with the name, the listing and the time of each feed's stream, now and at each point."""

        def on_points(stream: Stream) -> None:
            if (listing := self.listing(stream.name)).own:
                announce(stream.name, listing, self._engine.clock.now())

        for stream in self._engine.streams.values():
            on_points(stream)
        self._engine.on_arrival.append(on_points)
        self._engine.on_late_history.append(on_points)

    async def points(self, stream: str, count: int) -> tuple[Floats, Floats]:
        if stream not in self._engine.streams:
            return np.empty(0), np.empty(0)
        return self._engine.streams[stream].newest_points(count)

    async def submit(self, horizon: Horizon, scenarios: Floats, stale_at: float) -> None:
        self._engine.submit(self._player.code, horizon, scenarios)

    async def cancel(self, horizon: Horizon) -> None:
        self._engine.cancel(self._player.code, horizon)

    async def account(self) -> Account:
        player = self._player
        bankruptcy = -self._engine.settings.credit
        return Account(player.balance, bankruptcy, dict(player.earnings), *self._engine.rank(player))

    async def crowd(self, horizon: Horizon, values: Floats) -> Crowd | None:
        return self._engine.crowd(horizon, values)
