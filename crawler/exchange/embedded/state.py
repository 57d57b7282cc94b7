"""The embedded exchange's state: streams, pools of submissions, and players."""

from __future__ import annotations

import itertools
from array import array
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from crawler.exchange.interface import Earnings
from crawler.game.names import Horizon

if TYPE_CHECKING:  # `crawler status` imports this module, and must not load numpy
    from strategies.compiled import Floats


class PoolEntry(NamedTuple):
    """A submission or, without scenarios, a cancellation."""

    serial: int
    code: str
    live_at: float
    scenarios: Floats | None


@dataclass(slots=True)
class Pool:
    """The submissions for one horizon."""

    horizon: Horizon
    live: dict[str, PoolEntry] = field(default_factory=dict)
    quarantine: list[PoolEntry] = field(default_factory=list)
    newest: dict[str, PoolEntry] = field(default_factory=dict)
    """Each player's latest submission, live or not, unless they have cancelled since."""

    def add(self, entry: PoolEntry) -> None:
        self.quarantine.append(entry)
        if entry.scenarios is None:
            self.newest.pop(entry.code, None)
        else:
            self.newest[entry.code] = entry

    def promote(self, time: float) -> list[PoolEntry]:
        """Make live what has finished its quarantine by `time`. Returns the entries that have expired."""
        expired = []
        while self.quarantine and self.quarantine[0].live_at <= time:
            entry = self.quarantine.pop(0)
            if entry.code in self.live:
                expired.append(self.live.pop(entry.code))
            if entry.scenarios is None:
                expired.append(entry)
            else:
                self.live[entry.code] = entry
        return expired

    def is_playing(self, code: str, time: float) -> bool:
        if self.quarantine and self.quarantine[0].live_at <= time:
            return code in self.playing_at(time)
        return code in self.live

    def playing_at(self, time: float) -> dict[str, PoolEntry]:
        """The entries that an arrival at `time` would be settled against. It changes nothing."""
        matured = itertools.takewhile(lambda entry: entry.live_at <= time, self.quarantine)
        latest = self.live | {entry.code: entry for entry in matured}
        return {code: entry for code, entry in latest.items() if entry.scenarios is not None}


@dataclass(slots=True)
class Stream:
    """A published stream, with its recent points and a pool for each delay."""

    name: str
    owner: str
    budget: float
    touched: float
    """When it last had a value, or its owner asked to keep it."""
    pools: dict[int, Pool]
    times: array = field(default_factory=lambda: array("d"))
    values: array = field(default_factory=lambda: array("d"))
    percentiles: dict[int, float] = field(default_factory=dict)
    """The community's percentile of the newest value, at each delay that anyone played."""

    def competitors(self, pool: Pool) -> dict[str, PoolEntry]:
        """The live entries that are paid. The owner's is not, since the owner knows each value beforehand."""
        if self.owner not in pool.live:
            return pool.live
        return {code: entry for code, entry in pool.live.items() if code != self.owner}

    def newest_points(self, count: int) -> tuple[Floats, Floats]:
        import numpy as np

        first = max(len(self.times) - count, 0)
        return np.frombuffer(self.times[first:]), np.frombuffer(self.values[first:])


class Hold(NamedTuple):
    """A promise to keep a stream's points from one time on, however many they are, for some more running time."""

    first_time: float
    seconds_left: float


@dataclass(slots=True)
class Player:
    """One key's account."""

    code: str
    name: str
    built_in: bool = False
    """Whether it is one of the exchange's own players. They have unlimited credit."""
    is_local: bool = False
    """Whether it plays from this process."""
    balance: float = 0.0
    winnings: float = 0.0
    """The sum of its earnings: the balance, but for transfers."""
    earnings: dict[Horizon, Earnings] = field(default_factory=dict)
    held: int = 0
    """How many of its submissions are live or in quarantine."""


class Journal:
    """A listener to every change of the exchange's state. This base class ignores them; ExchangeStore saves them."""

    def stream_changed(self, stream: Stream, new_points: int) -> None:
        """A stream was created, or got or lost points."""

    def holds_changed(self) -> None:
        """A hold began, aged or ended."""

    def stream_removed(self, stream: Stream) -> None:
        """A stream lapsed or was deleted."""

    def entry_added(self, horizon: Horizon, entry: PoolEntry) -> None:
        """A submission or cancellation went into quarantine."""

    def entries_expired(self, entries: list[PoolEntry]) -> None:
        """Entries were replaced or cancelled."""

    def player_changed(self, player: Player, horizon: Horizon | None = None) -> None:
        """A player's account changed, and perhaps its earnings on a horizon."""
