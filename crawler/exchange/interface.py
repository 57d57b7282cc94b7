"""The interface through which the crawler uses any exchange."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

from crawler.game.names import Horizon
from crawler.game.rules import Terms

if TYPE_CHECKING:  # `crawler status` imports this module, and must not load numba
    from strategies.compiled import Floats

DISORDER_SECONDS = 60.0
"""How far a stream's stamps may be out of order before some are taken to be wrong."""

Labels = tuple[tuple[str, str], ...]


class ExchangeError(Exception):
    """A request that failed, and may work later. The message never holds a key."""


class Refused(ExchangeError):
    """A request that the exchange understood and refused. Repeating it will not help."""


class StreamFacts(NamedTuple):
    """What a stream's source knows about it. The configuration overrules this."""

    bounds: tuple[float, float] | None = None
    zone: str | None = None
    """The zone in which its times were read, if they state none."""
    offsets: tuple[tuple[float, float], ...] = ()
    """Times and their seconds east of UTC: the first, and those on either side of each change."""
    feed: str | None = None
    """The name, without `.json`, of the configured feed that publishes it."""
    labels: Labels = ()
    """The series' own labels, sorted. They may hold any text, and include `__name__`."""
    is_discovered: bool = False
    """Whether it is one of the series that a query gives. Nobody plays the game on those."""
    period: float | None = None
    """The feed's seconds between values, where that is fixed."""


NO_FACTS = StreamFacts()


class LateHistory(Protocol):
    """History that comes after newer points of its stream have been published."""

    def is_awaited(self, stream: str) -> bool:
        """Whether some is still to come. Until then the exchange keeps all the points that it has of the stream."""

    def is_ready(self, stream: str) -> bool: ...

    def merge(self, stream: str, times: Floats, values: Floats) -> tuple[Floats, Floats]:
        """These points together with the history that is ready, oldest first."""

    def discard(self, stream: str) -> None:
        """Delete the stream's history with the next save."""


class Listing(NamedTuple):
    """What the exchange's list says about one stream."""

    budget: float
    own: bool = False
    """Whether the user publishes this stream, and so wants it forecast whatever it pays."""
    facts: StreamFacts = NO_FACTS
    late_history: LateHistory | None = None
    kept_points: int = 0
    """How many of its points the exchange stores in our own database."""


class Earnings(NamedTuple):
    """Running totals for one horizon."""

    total: float = 0.0
    subsidy: float = 0.0
    settlements: int = 0

    @property
    def skill(self) -> float:
        """The part that was won from, or lost to, other players."""
        return self.total - self.subsidy

    def plus(self, other: Earnings) -> Earnings:
        return Earnings(self[0] + other[0], self[1] + other[1], self[2] + other[2])


@dataclass(frozen=True)
class Account:
    """One key's balance, earnings and rank."""

    balance: float
    bankruptcy: float
    """The balance below which the key is bankrupt."""
    earnings: dict[Horizon, Earnings]
    """Totals that are never reset, so that asking twice counts nothing twice. Old ones move to RETIRED."""
    rank: int | None = None
    players: int | None = None
    resets: int = 0
    """Rises when the exchange is found to have begun again, and so may have lost our submissions."""


class Crowd(NamedTuple):
    """The CDF of everyone's newest scenarios for a horizon, ours included."""

    shares: Floats
    """The share at or below each value that was asked about."""
    players: int


class Exchange(Protocol):
    """An exchange as one key sees it. Every method may raise ExchangeError."""

    concurrency: int
    """How many streams are worth processing at once."""

    async def terms(self) -> Terms: ...

    async def streams(self) -> dict[str, Listing]: ...

    async def points(self, stream: str, count: int) -> tuple[Floats, Floats]:
        """The times and values of the newest `count` points, oldest first. NaN stands for a non-number."""

    async def submit(self, horizon: Horizon, scenarios: Floats, stale_at: float) -> None:
        """Submit, giving up at `stale_at`, when a newer forecast will be due."""

    async def cancel(self, horizon: Horizon) -> None: ...

    async def account(self) -> Account: ...

    async def crowd(self, horizon: Horizon, values: Floats) -> Crowd | None:
        """The community's CDF at ascending `values`, or None if nobody plays or it is not shown."""
