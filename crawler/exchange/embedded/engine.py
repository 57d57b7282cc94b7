"""The embedded exchange: publishing, quarantine, settlement and credit. Players are known by their codes."""

import bisect
import math
from array import array
from collections.abc import Callable, Container, Sequence

import numpy as np
import structlog

from crawler.exchange.embedded.state import Hold, Journal, Player, Pool, PoolEntry, Stream
from crawler.exchange.interface import Crowd, Earnings, LateHistory, Refused, StreamFacts
from crawler.exchange.settings import ExchangeSettings
from crawler.game.names import RETIRED, Horizon, is_valid_name
from crawler.game.percentile import shares_at
from crawler.game.rules import MAX_VALUE
from crawler.game.settlement import Settlement, settle, with_classic_noise
from crawler.runtime.clock import Clock
from crawler.runtime.log_aggregator import MAX_EXAMPLES
from strategies.compiled import Floats
from strategies.gaps import usual_gap

log = structlog.get_logger()

LIFETIME_IN_GAPS = 10
DISCOVERED_POINTS = 512
"""Only the local crawler reads a discovered series, and it needs no more to catch up from its last checkpoint."""
HOLD_SECONDS = 3600.0
"""For this much running time a backfill is kept whole, so that players can fetch it and store what they need."""
MAX_SWEEP_GAP = 120.0
"""More real seconds than this between sweeps were spent asleep."""
BANKRUPT_HORIZON_LIMIT = -1.0
PROMOTION_SLACK = 600.0
MAX_RECIPIENT_BALANCE, MIN_TRANSFER, TRANSFER_SHARE = -1.0, 0.1, 0.9


class Bankrupt(Refused):
    """A refusal because the key is bankrupt, for which the protocol has a reply of its own."""


class Engine:
    """The exchange's state and rules, with no I/O. Other parts subscribe to its `on_*` lists of callbacks."""

    def __init__(self, settings: ExchangeSettings, clock: Clock, rng: np.random.Generator) -> None:
        self.settings = settings
        self.terms = settings.terms()
        self.clock = clock
        self.streams: dict[str, Stream] = {}
        self.players: dict[str, Player] = {}
        self.permanent: set[str] = set()
        """The names of the streams that never lapse."""
        self.facts: dict[str, StreamFacts] = {}
        self.ungrouped: set[str] = set()
        """The streams of configured feeds that have no group. They get z-streams only if those are asked for."""
        self.late_history: LateHistory | None = None
        self.untrimmed: set[str] = set()
        """The streams that lose no points, since they will be learned again together with their late history."""
        self.points_kept = settings.history
        self.holds: dict[str, list[Hold]] = {}
        """By stream, oldest first."""
        self.journal = Journal()
        self.on_arrival: list[Callable[[Stream], None]] = []
        self.on_late_history: list[Callable[[Stream], None]] = []
        self.on_publication: list[Callable[[Sequence[Stream]], None]] = []
        self.on_settlement: list[Callable[[Pool, float, Settlement], None]] = []
        self.on_retirement: list[Callable[[Container[str]], None]] = []
        self.last_serial = 0
        self._rng = rng
        self._swept_at = math.inf

    def join(self, code: str, name: str, built_in: bool = False) -> Player:
        """The player with this code, created if need be."""
        if code not in self.players:
            self.players[code] = Player(code, name, built_in, is_local=built_in)
            self.journal.player_changed(self.players[code])
        return self.players[code]

    def open_stream(self, name: str, owner: str, budget: float = 1.0) -> Stream:
        """The owner's stream of this name, created if need be."""
        if name not in self.streams:
            if not is_valid_name(name):
                raise Refused("a stream's name is up to 200 of A-Z a-z 0-9 - _ . : and then .json")
            pools = {delay: Pool(Horizon(name, delay)) for delay in self.terms.delays}
            self.streams[name] = Stream(name, owner, budget, self.clock.now(), pools)
            self.journal.stream_changed(self.streams[name], 0)
        if self.streams[name].owner != owner:
            raise Refused("the stream belongs to another key")
        return self.streams[name]

    def backfill(self, stream: Stream, times: Floats, values: Floats) -> None:
        """Add history, which settles nothing. Points older than the stream's newest are left out."""
        later = times > (stream.times[-1] if stream.times else -math.inf)
        stream.times.frombytes(times[later].astype(float).tobytes())
        stream.values.frombytes(values[later].astype(float).tobytes())
        if later.any():
            # The points before it are held too: a player that was killed may not have stored them yet.
            first = max(len(stream.times) - int(later.sum()) - self.points_kept_of(stream), 0)
            self.holds.setdefault(stream.name, []).append(Hold(stream.times[first], HOLD_SECONDS))
            self.journal.holds_changed()
        self._points_added(stream, int(later.sum()))

    def insert(self, stream: Stream, times: Floats, values: Floats) -> None:
        """Replace the stream's points by these, which are the same with older ones put in. It settles nothing."""
        stream.times, stream.values = array("d", times.tobytes()), array("d", values.tobytes())
        self.journal.stream_changed(stream, len(times))

    def publish(self, stream: Stream, value: float, time: float | None = None) -> None:
        """Add a point, by default stamped now, and settle every horizon against it."""
        self.publish_together([stream], [value], [time])

    def publish_together(
        self, streams: Sequence[Stream], values: Sequence[float], times: Sequence[float | None] = ()
    ) -> None:
        """Add a point to each stream, or to none if a value is refused. One without a time is stamped now."""
        for value in values:
            check_value(value)
        now = self.clock.now()
        for stream, value, given in zip(streams, values, times or [None] * len(streams), strict=True):
            time = now if given is None else given
            self._arrive(stream, value, stream.times[-1] + 1e-4 if stream.times and time <= stream.times[-1] else time)
        for callback in self.on_publication:
            callback(streams)

    def submit(self, code: str, horizon: Horizon, scenarios: Floats) -> None:
        pool = self.pool(horizon)
        if scenarios.shape != (self.terms.scenarios,):
            raise Refused(f"a submission is exactly {self.terms.scenarios} numbers")
        ordered = scenarios.copy()
        ordered.sort()
        if not (ordered.item(0) >= -MAX_VALUE and ordered.item(-1) <= MAX_VALUE):
            raise Refused(f"scenarios must be numbers no larger than {MAX_VALUE:g}")
        player = self.players[code]
        if self.is_bankrupt(player) and not _may_stay(player, horizon):
            raise Bankrupt("the key is bankrupt")
        if self.terms.rules == "classic":
            ordered = np.sort(with_classic_noise(ordered, self._rng))
        self._enqueue(pool, code, ordered)

    def cancel(self, code: str, horizon: Horizon) -> bool:
        """Leave a horizon. Like a submission this takes the delay, so nobody can dodge a loss they foresee."""
        pool = self.pool(horizon)
        playing = code in pool.newest
        if playing:
            self._enqueue(pool, code, None)
        return playing

    def pool(self, horizon: Horizon) -> Pool:
        if horizon.stream not in self.streams:
            raise Refused("there is no such stream")
        if horizon.delay not in self.terms.delays:
            raise Refused(f"the delay must be one of {list(self.terms.delays)}")
        return self.streams[horizon.stream].pools[horizon.delay]

    def crowd(self, horizon: Horizon, values: Floats) -> Crowd | None:
        submissions = [entry.scenarios for entry in self.pool(horizon).newest.values() if entry.scenarios is not None]
        return Crowd(shares_at(submissions, values), len(submissions)) if submissions else None

    def leaderboard(self, stream: str | None = None, delay: int | None = None) -> list[tuple[Player, float]]:
        """Players and their winnings, best first: overall, or on one stream, one delay or both."""
        board = []
        for player in self.players.values():
            earnings = player.earnings
            horizons = earnings if stream is None else [Horizon(stream, each) for each in self.terms.delays]
            totals = [earnings[each].total for each in horizons if each in earnings and delay in (None, each.delay)]
            if totals:
                board.append((player, sum(totals)))
        return sorted(board, key=lambda row: -row[1])

    def rank(self, player: Player) -> tuple[int, int]:
        """The player's place by winnings, which no transfer changes, and out of how many."""
        others = [other for other in self.players.values() if other is not player and other.earnings]
        return 1 + sum(other.winnings > player.winnings for other in others), len(others) + 1

    def transfer(self, sender: Player, recipient: Player, amount: float) -> tuple[float, float]:
        """Move credit to a key that is in debt, as far as the sender's credit goes. Returns what left and arrived."""
        if sender is recipient or recipient.balance >= MAX_RECIPIENT_BALANCE:
            raise Refused(f"only another key with a balance below {MAX_RECIPIENT_BALANCE:g} can be given credit")
        given = min(amount, sender.balance + self.settings.credit, -recipient.balance)
        if not given > MIN_TRANSFER:
            raise Refused(f"a transfer must exceed {MIN_TRANSFER:g}, within the giver's credit")
        for player, change in ((sender, -given), (recipient, TRANSFER_SHARE * given)):
            player.balance += change
            self.journal.player_changed(player)
        return given, TRANSFER_SHARE * given

    async def sweep(self) -> None:
        """Drop lapsed streams and old backfills, and take bankrupt players out of the horizons where they lose."""
        now, lifetime = self.clock.now(), 3600 * self.settings.lifetime_hours
        since_last_sweep, self._swept_at = now - self._swept_at, now
        if self.holds and since_last_sweep > 0:
            self._age_holds(min(since_last_sweep / self.clock.speed, MAX_SWEEP_GAP))
        lapsed = []
        for stream in list(self.streams.values()):
            if since_last_sweep > lifetime / 2:  # the machine was asleep, which is not the publisher's fault
                stream.touched = min(stream.touched + since_last_sweep, now)
            idle = 0.0 if stream.name in self.permanent else now - stream.touched
            if idle > lifetime and idle > LIFETIME_IN_GAPS * _long_gap(stream):
                self.remove(stream)
                lapsed.append(stream.name)
        if lapsed:
            reason = f"no value for over {self.settings.lifetime_hours:g} hours; see exchange.lifetime_hours"
            log.warning("streams_lapsed", count=len(lapsed), reason=reason, examples=lapsed[:MAX_EXAMPLES])
        for player in filter(self.is_bankrupt, self.players.values()):
            for stream in self.streams.values():
                for pool in stream.pools.values():
                    if pool.horizon in player.earnings and not _may_stay(player, pool.horizon):
                        self.cancel(player.code, pool.horizon)

    def remove(self, stream: Stream) -> None:
        del self.streams[stream.name]
        for pool in stream.pools.values():
            self._expire([*pool.live.values(), *pool.quarantine])
        self.journal.stream_removed(stream)

    def discard_the_future(self) -> None:
        """Remove the streams that have points later than now, and the submissions that were made later than now."""
        now = self.clock.now()
        for stream in list(self.streams.values()):
            if stream.times and stream.times[-1] > now:
                self.remove(stream)
                continue
            for delay, pool in stream.pools.items():
                entries, stream.pools[delay] = [*pool.live.values(), *pool.quarantine], Pool(pool.horizon)
                self._expire([entry for entry in entries if entry.live_at > now + delay])
                for entry in entries:
                    if entry.live_at <= now + delay:
                        stream.pools[delay].add(entry)

    def retire(self, names: Container[str]) -> None:
        """Merge each player's earnings on these long-gone streams into the RETIRED horizon."""
        for player in self.players.values():
            for horizon in [horizon for horizon in player.earnings if horizon.stream in names]:
                player.earnings[RETIRED] = player.earnings.pop(horizon).plus(player.earnings.get(RETIRED, Earnings()))
                self.journal.player_changed(player, horizon)
                self.journal.player_changed(player, RETIRED)
        for callback in self.on_retirement:
            callback(names)

    def points_kept_of(self, stream: Stream) -> int:
        return min(self.points_kept, DISCOVERED_POINTS) if self.is_discovered(stream) else self.points_kept

    def is_discovered(self, stream: Stream) -> bool:
        """Whether it is one of a query's series, on which the exchange spends nothing beyond keeping its points."""
        return stream.name in self.facts and self.facts[stream.name].is_discovered

    def is_full(self, new_streams: int = 1) -> bool:
        return len(self.streams) + new_streams > self.settings.most_streams

    def hold(self, pool: Pool, entry: PoolEntry) -> None:
        """Add an entry to a pool, and count it against its player's limit."""
        pool.add(entry)
        self.players[entry.code].held += 1

    def is_bankrupt(self, player: Player) -> bool:
        return not player.built_in and player.balance < -self.settings.credit

    def _arrive(self, stream: Stream, value: float, time: float) -> None:
        for pool in stream.pools.values():
            self._expire(pool.promote(time))
            if len(competitors := stream.competitors(pool)) > 1:
                self._settle(pool, competitors, value, stream.budget)
        stream.times.append(time)
        stream.values.append(value)
        self._points_added(stream, 1)

    def _expire(self, entries: list[PoolEntry]) -> None:
        for entry in entries:
            self.players[entry.code].held -= 1
        self.journal.entries_expired(entries)

    def _enqueue(self, pool: Pool, code: str, scenarios: Floats | None) -> None:
        now = self.clock.now()
        # Arrivals do the promoting; this only keeps the queue short on a stream that has none.
        self._expire(pool.promote(now - PROMOTION_SLACK))
        self.last_serial += 1
        entry = PoolEntry(self.last_serial, code, math.floor(now) + pool.horizon.delay, scenarios)
        self.hold(pool, entry)
        self.journal.entry_added(pool.horizon, entry)

    def _settle(self, pool: Pool, competitors: dict[str, PoolEntry], truth: float, budget: float) -> None:
        scenarios = np.array([entry.scenarios for entry in competitors.values()])
        settlement = settle(self.terms.rules, scenarios, truth, self._rng)
        assert settlement is not None
        subsidy = budget * settlement.subsidy
        for code, skill in zip(competitors, settlement.skill.tolist(), strict=True):
            player, payment = self.players[code], budget * skill + subsidy
            before = player.earnings.get(pool.horizon) or Earnings()
            player.earnings[pool.horizon] = Earnings(
                before.total + payment, before.subsidy + subsidy, before.settlements + 1
            )
            player.balance += payment
            player.winnings += payment
            self.journal.player_changed(player, pool.horizon)
        for callback in self.on_settlement:
            callback(pool, truth, settlement)

    def _age_holds(self, seconds: float) -> None:
        before, self.holds = self.holds, {}
        for name in filter(self.streams.__contains__, before):
            if remaining := [Hold(first, left - seconds) for first, left in before[name] if left > seconds]:
                self.holds[name] = remaining
            if len(remaining) < len(before[name]):
                self.trim(self.streams[name])
                self.journal.stream_changed(self.streams[name], 0)
        self.journal.holds_changed()

    def trim(self, stream: Stream) -> None:
        """Drop the points that the stream no longer keeps."""
        if (surplus := len(stream.times) - self.points_kept_of(stream)) > 0 and stream.name not in self.untrimmed:
            if holds := self.holds.get(stream.name):
                surplus = min(surplus, bisect.bisect_left(stream.times, holds[0].first_time))
            del stream.times[:surplus], stream.values[:surplus]

    def _points_added(self, stream: Stream, new_points: int) -> None:
        if not new_points:
            return
        before = len(stream.times)
        self.trim(stream)
        if before - len(stream.times) > new_points:  # it had been kept long, and so had its snapshot
            self.journal.stream_changed(stream, 0)
        stream.touched = self.clock.now()
        self.journal.stream_changed(stream, new_points)
        for callback in self.on_arrival:
            callback(stream)


def check_value(value: float) -> None:
    if not abs(value) <= MAX_VALUE:
        raise Refused(f"a value must be a number no larger than {MAX_VALUE:g}")


def _may_stay(bankrupt: Player, horizon: Horizon) -> bool:
    """Whether a bankrupt player has lost little enough on a horizon to go on playing it."""
    return horizon in bankrupt.earnings and bankrupt.earnings[horizon].total >= BANKRUPT_HORIZON_LIMIT


def _long_gap(stream: Stream) -> float:
    """A high quantile of the gaps, so that a stream which comes in bursts does not lapse between them."""
    return usual_gap(np.array(stream.times), len(stream.times), level=0.95) or 0.0
