"""The crawler's state as monitors see it."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from crawler.exchange.interface import Account, Earnings
from crawler.game.names import Horizon
from crawler.play.ledger import Ledger
from crawler.play.stream_state import StreamState
from strategies import Series


@dataclass
class Progress:
    """The loop's counters since the start, and the current number of streams that wait for a turn."""

    turns: int = 0
    late_turns: int = 0
    """Turns that began more than one of the stream's periods after they were due."""
    backlog: int = 0
    late_streams: int = 0
    """Those of the backlog that have waited too long: see `OverloadMonitor`."""
    heartbeats: int = 0
    """Rises whenever the loop finishes a turn or finds no stream waiting."""


@dataclass(frozen=True)
class Snapshot:
    """A read-only view of the crawler, for logs, metrics, health checks and reports.

    Sums over the ledger are computed on first use, so taking one is cheap. Those sums, and what the methods
    return, are only valid until the next `await`.
    """

    time: float
    delays: tuple[int, ...]
    account: Account | None
    """None until the exchange has answered. Each answer is a new object."""
    ignored: Mapping[str, str]
    """The reason for each stream that is listed but not followed."""
    progress: Progress
    _streams: Mapping[str, StreamState]
    _ledger: Ledger

    @property
    def streams(self) -> Collection[str]:
        return self._streams.keys()

    @cached_property
    def earnings(self) -> Earnings:
        return self._ledger.totals()

    @cached_property
    def submissions(self) -> int:
        return sum(entry.submissions for entry in self._ledger.entries.values())

    @cached_property
    def horizons(self) -> Counter[int]:
        """How many horizons are being played at each delay."""
        return Counter(horizon.delay for horizon, entry in self._ledger.entries.items() if entry.playing)

    @property
    def rank(self) -> int | None:
        """The key's place among the players, once it has been paid."""
        return self.account.rank if self.account and self.earnings.settlements else None

    def is_own(self, name: str) -> bool:
        return self._streams[name].listing.own

    def series(self, names: Iterable[str]) -> list[Series]:
        """The points of those of the named streams that have any."""
        pipelines = (self._streams[name].pipeline for name in names if name in self._streams)
        return [pipeline.series for pipeline in pipelines if pipeline and pipeline.series.count]

    def weights(self, horizon: Horizon) -> dict[str, float]:
        """Each strategy's weight at one horizon."""
        stream = self._streams.get(horizon.stream)
        scores = stream.pipeline.member_scores() if stream and stream.pipeline else ()
        return {name: weight for delay, name, weight, _ in scores if delay == horizon.delay}

    def mean_weights(self, names: Iterable[str]) -> dict[str, float]:
        """Each strategy's mean weight over all the horizons of these streams, the greatest first."""
        sums: dict[str, float] = {}
        for pipeline in (self._streams[name].pipeline for name in names if name in self._streams):
            for _, strategy, weight, _ in pipeline.member_scores() if pipeline else ():
                sums[strategy] = sums.get(strategy, 0.0) + weight
        total = sum(sums.values())
        return {name: round(sums[name] / total, 3) for name in sorted(sums, key=sums.__getitem__, reverse=True)}
