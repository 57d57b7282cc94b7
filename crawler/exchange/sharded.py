"""An exchange as one shard sees it: its own streams, and its part of the key's credit."""

import dataclasses
from functools import lru_cache

from crawler.exchange.interface import Account, Exchange, Listing
from crawler.game.names import Horizon
from crawler.game.shards import Shard

NAMES_REMEMBERED = 2**18


class ShardedExchange:
    """A view of an exchange with only one shard's streams, and an equal part of the key's credit."""

    def __init__(self, whole: Exchange, shard: Shard) -> None:
        self._whole, self._shard = whole, shard
        self._holds = lru_cache(NAMES_REMEMBERED)(shard.holds)
        self.concurrency = whole.concurrency
        self.terms, self.points, self.submit, self.crowd = whole.terms, whole.points, whole.submit, whole.crowd

    async def streams(self) -> dict[str, Listing]:
        self.concurrency = self._whole.concurrency  # a host's is known only once its terms have been read
        return {name: listing for name, listing in (await self._whole.streams()).items() if self._holds(name)}

    async def cancel(self, horizon: Horizon) -> None:
        # After a change in the number of shards, a stream that we lost is another's to play.
        if self._holds(horizon.stream):
            await self._whole.cancel(horizon)

    async def account(self) -> Account:
        account = await self._whole.account()
        earnings = {horizon: earned for horizon, earned in account.earnings.items() if self._holds(horizon.stream)}
        headroom = (account.balance - account.bankruptcy) / self._shard.of
        return dataclasses.replace(account, bankruptcy=account.balance - headroom, earnings=earnings)
