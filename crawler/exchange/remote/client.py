"""A host on the network, as the exchange that the crawler plays on."""

import heapq
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import Any
from urllib.parse import quote

import numpy as np
import structlog

from crawler.exchange.batch_format import (
    FLOAT,
    FLOAT_BYTES,
    MAX_ITEMS,
    MAX_POINTS,
    POINTS_ROUTE,
    SUBMISSIONS_ROUTE,
    write_item,
)
from crawler.exchange.interface import (
    NO_FACTS,
    Account,
    Crowd,
    ExchangeError,
    Listing,
    Refused,
    StreamFacts,
)
from crawler.exchange.remote import messages
from crawler.exchange.remote.arrival_counter import ArrivalCounter
from crawler.exchange.remote.batching import Batcher
from crawler.exchange.remote.messages import HostInfo, RequestWriter, comma_joined, number, request
from crawler.exchange.remote.reconciler import AccountReading, EarningsReconciler
from crawler.exchange.remote.retrying import (
    DEFAULT_RATE,
    LARGE_REPLY,
    SMALL_REPLY,
    NotFound,
    Result,
    RetryingClient,
    RouteRefused,
    sanitized,
)
from crawler.exchange.remote.totals import NO_EARNINGS, EarningsTotals
from crawler.exchange.settings import ExchangeSettings
from crawler.exchange.surprises import log_surprise
from crawler.exchange.wire import Request, Transport
from crawler.game.keys import WriteKey, bankruptcy_level
from crawler.game.names import Horizon, z1_parent, z_name
from crawler.game.rules import Terms
from crawler.runtime.clock import Clock
from crawler.runtime.database import Database
from strategies.compiled import Floats

log = structlog.get_logger()

POINTS_IN_A_SMALL_REPLY = 2**14
POINT_BYTES = 2 * FLOAT_BYTES
CONCURRENCY, BATCHED_CONCURRENCY = 32, MAX_ITEMS

SHARE_OF_ALLOWANCE = 0.9
USEFUL_DIFFICULTY = 11
READING_ATTEMPTS = 3
RECHECK_MARGIN = 15.0
MAX_RECHECKS = 100
ACCURACY_SECONDS = 20.0


class HttpExchange:
    """The Exchange interface over HTTP.

    A native host runs this program's server, and states each horizon's earnings. On any other they are reconciled from
    its sums and transactions. Where a host has the batch routes, the polls and submissions that are pending at once
    share requests.
    """

    def __init__(
        self,
        settings: ExchangeSettings,
        key: WriteKey,
        transport: Transport,
        clock: Clock,
        rng: np.random.Generator,
        database: Database,
        own: Mapping[str, StreamFacts] = MappingProxyType({}),
    ) -> None:
        """`own` holds the facts of the streams that the user publishes."""
        self._settings, self._key, self._clock, self._database, self._own = settings, key, clock, database, own
        self._secret = quote(key.reveal(), safe="")
        self.http = RetryingClient(transport, clock, rng, settings.timeout)
        self.http.rate.per_second = settings.requests_per_second or DEFAULT_RATE
        self._totals, self._counter = EarningsTotals(database), ArrivalCounter(database)
        self._reconciler = EarningsReconciler(database, self._totals, self._counter)
        self._host: HostInfo | None = None
        self.concurrency = CONCURRENCY
        self._uses_batches = False
        """Off until the terms are next read if a batch route is refused, as by a proxy or an earlier release."""
        self._polls = Batcher(self.http, RequestWriter(key).batch("POST", POINTS_ROUTE), POINT_BYTES * MAX_POINTS)
        self._submissions = Batcher(self.http, RequestWriter(key).batch("PUT", SUBMISSIONS_ROUTE))
        self._budgets: dict[str, float] = {}
        self._cursor = ""
        self._accuracy_due = -math.inf
        self._resets = 0
        self._rechecks = {Horizon(name, delay): at for name, delay, at in database.recall("rechecks") or []}
        """Horizons that we left, and when to check that the cancellation took effect."""

    async def terms(self) -> Terms:
        assumed = self._settings.assumed_terms()
        try:
            host = await self.http.call(request("GET", "config.json"), partial(messages.read_host, assumed=assumed))
        except NotFound:
            # The original served its configuration from another host. If this host ever had one, the 404 is a fault.
            if self._database.recall("states_terms"):
                raise
            host = HostInfo(assumed)
            if self._host is None:
                log.warning("terms_assumed", note="the host has no /config.json; is exchange.url right?")
        else:
            self._database.note("states_terms", True)
        if host != self._host:
            self._adopt_host(host)
        self._uses_batches = host.batches
        self.concurrency = BATCHED_CONCURRENCY if host.batches else CONCURRENCY
        return host.terms

    async def streams(self) -> dict[str, Listing]:
        writer = await self._writer()
        budgets = await self._get_list(writer.read("budgets"), messages.read_budgets)
        if not await self.is_native():
            # Only /sponsors drops a stream that has lapsed.
            names = await self._get_list(writer.read("sponsors"), lambda sponsors: list(sponsors.keys()))
            budgets = {name: budgets.get(name, 1.0) for name in names}
        if len(budgets) > (limit := self._settings.most_streams):
            raise ExchangeError(f"the host lists more than exchange.most_streams, which is {limit:,}")
        self._budgets = budgets
        self._totals.retire(budgets, self._clock.now())
        self._counter.keep_only(budgets)
        own = self._own
        return {name: Listing(budget, name in own, own.get(name, NO_FACTS)) for name, budget in budgets.items()}

    async def points(self, stream: str, count: int) -> tuple[Floats, Floats]:
        times, values = await self._fetch_points(stream, count)
        parent = z1_parent(stream)
        if parent or not await self.is_native():
            new_points = self._counter.record(stream, times, self._clock.now())
            if parent and new_points:
                await self._log_surprises(parent, values[-new_points:])
        return times, values

    async def submit(self, horizon: Horizon, scenarios: Floats, stale_at: float) -> None:
        host = await self._known_host()
        if self._rechecks.pop(horizon, None):
            self._save_rechecks()
        if self._uses_batches:
            item = write_item(horizon.stream, horizon.delay, np.asarray(scenarios, FLOAT).tobytes())
            try:
                await self._submissions.call(item, len, stale_at - self._clock.now())
                return
            except RouteRefused:
                self._uses_batches = False
        values = comma_joined(messages.trimmed(scenarios, host.terms.rules))
        body = b"delay=%d&write_key=%b&values=%b" % (horizon.delay, self._secret.encode(), values)
        put_request = request("PUT", "submit", horizon.stream, body=body)
        if not await self.http.call(put_request, messages.read_accepted, retry_seconds=stale_at - self._clock.now()):
            reason = await last_error(self.http, await self._writer())
            raise Refused(reason or "the exchange refused it; the key may be bankrupt")

    async def cancel(self, horizon: Horizon) -> None:
        if not await self.is_native():
            # There a submission that is still in quarantine outlives the cancellation, and then plays for ever.
            self._rechecks[horizon] = self._clock.now() + horizon.delay + RECHECK_MARGIN
            self._save_rechecks()
        await self.http.call((await self._writer()).cancel(horizon), int)

    async def active(self) -> set[Horizon]:
        """The horizons where the key has a live submission."""
        return await self._get_list((await self._writer()).read_own("active"), messages.read_active)

    async def account(self) -> Account:
        return await (self._account_from_statement() if await self.is_native() else self._reconciled_account())

    async def crowd(self, horizon: Horizon, values: Floats) -> Crowd | None:
        native = await self.is_native()

        def read(reply: Any) -> Crowd | None:
            shares = messages.read_shares(reply, values)
            if shares is None:
                return None
            return Crowd(shares, max(int(reply["players"]), 1) if native else self._reconciler.players(horizon))

        parameters = b"delay=%d&values=%b" % (horizon.delay, comma_joined(values))
        get_request = (await self._writer()).read("crowd" if native else "cdf", horizon.stream, parameters)
        try:
            return await self.http.call(get_request, read)
        except Refused:
            return None

    async def leaderboard(self, limit: int) -> dict[str, float]:
        """The best players' winnings, by name. Ours are under the key's own, whatever the host calls it."""
        own_name = {(self._database.recall("accuracy") or {}).get("name"): self._key.animal}

        def read(board: Any) -> dict[str, float]:
            rows = ((own_name.get(name) or sanitized(name), number(won)) for name, won in board.items())
            return dict(heapq.nlargest(limit, rows, key=lambda row: row[1]))

        return await self.http.call((await self._writer()).read("overall"), read, attempts=1)

    async def is_native(self) -> bool:
        """Whether the host runs this program's server."""
        return (await self._known_host()).database_id is not None

    async def _known_host(self) -> HostInfo:
        if self._host is None:
            await self.terms()
        assert self._host is not None
        return self._host

    async def _writer(self) -> RequestWriter:
        return RequestWriter(self._key, (await self._known_host()).bearer)

    def _adopt_host(self, host: HostInfo) -> None:
        self._host = host
        if host.requests_per_second:
            allowed = SHARE_OF_ALLOWANCE * host.requests_per_second
            self.http.rate.per_second = min(allowed, self._settings.requests_per_second or math.inf)
        log.info("connected", url=self._settings.url, rules=host.terms.rules, delays=list(host.terms.delays))
        if host.database_id is None and self._key.difficulty < USEFUL_DIFFICULTY:
            log.warning(
                "weak_key",
                difficulty=self._key.difficulty,
                credit=-bankruptcy_level(self._key.difficulty),
                note="few horizons are entered until it has won credit; "
                f"`crawler key --difficulty {USEFUL_DIFFICULTY} --out FILE` mines a better one",
            )

    async def _fetch_points(self, stream: str, count: int) -> tuple[Floats, Floats]:
        await self._known_host()
        if self._uses_batches and count <= MAX_POINTS:
            item = write_item(stream, count)
            try:
                return await self._polls.call(item, messages.read_packed_points, reply_bytes=POINT_BYTES * count)
            except RouteRefused:
                self._uses_batches = False
        # The host sends one row more than it is asked for, and all of them if asked for none.
        get_request = (await self._writer()).read("lagged", stream, b"count=%d" % max(count - 1, 1))
        max_bytes = LARGE_REPLY if count > POINTS_IN_A_SMALL_REPLY else SMALL_REPLY
        return await self.http.call(get_request, partial(messages.read_points, count=count), max_bytes=max_bytes)

    async def _log_surprises(self, parent: Horizon, scores: Floats) -> None:
        shortest = (await self._known_host()).terms.delays[0]
        if parent.delay == shortest or z_name([parent.stream], shortest) not in self._budgets:
            for z in scores[np.isfinite(scores)].tolist():
                log_surprise(self._settings.surprise_threshold, parent, z)

    async def _account_from_statement(self) -> Account:
        query = f"since={quote(self._cursor[:200], errors='replace')}" if self._cursor else ""
        if self._clock.now() >= self._accuracy_due:
            query = f"{query}&accuracy=1".lstrip("&")
        get_request = (await self._writer()).read_own("account", query)
        statement = await self.http.call(get_request, messages.read_statement, max_bytes=LARGE_REPLY)
        earnings = statement.account.earnings
        if self._database.recall("host_books") not in (None, statement.database_id):
            log.warning("exchange_reset", note="the host has lost its state; our totals go on from the old ones")
            self._totals.carry_over()
            self._resets += 1
        elif statement.whole:
            earnings = dict.fromkeys(self._totals.rows, NO_EARNINGS) | earnings
        for horizon, earned in earnings.items():
            if horizon not in self._totals.rows or self._totals.rows[horizon].current != earned:
                self._totals.edit(horizon).current = earned
        self._cursor = statement.cursor
        if statement.accuracy:
            self._database.note("accuracy", statement.accuracy)
            self._accuracy_due = self._clock.now() + ACCURACY_SECONDS
        self._database.note("host_books", statement.database_id)
        return replace(statement.account, earnings=self._totals.sums(), resets=self._resets)

    async def _reconciled_account(self) -> Account:
        await self._recheck()
        if not self._budgets:
            await self.streams()
        own = (await self._writer()).read_own
        balance = await self.http.call(own("balance"), number)
        for _ in range(READING_ATTEMPTS):
            arrivals = {name: each.count for name, each in self._counter.streams.items()}
            performance = await self._get_list(own("performance"), messages.read_performance)
            transactions = await self._get_list(own("transactions"), messages.read_transactions)
            before, balance = balance, await self.http.call(own("balance"), number)
            if balance == before:
                break
        reading = AccountReading(performance, transactions, balance, balance == before, arrivals)
        if self._reconciler.update(reading, (await self._known_host()).terms, self._budgets, self._clock.now()):
            log.warning("performance_reset", note="the host's sums began again; our totals go on from the old ones")
            self._resets += 1
        return Account(balance, bankruptcy_level(self._key.difficulty), self._totals.sums(), resets=self._resets)

    async def _recheck(self) -> None:
        """Cancel again the horizons that we left, if the host still shows us playing them."""
        now = self._clock.now()
        due = [horizon for horizon, at in self._rechecks.items() if at <= now][:MAX_RECHECKS]
        try:
            active = await self.active() if due else set()
            for horizon in due:
                if horizon in active and horizon in self._rechecks:
                    await self.cancel(horizon)
                else:
                    self._rechecks.pop(horizon, None)
                    self._save_rechecks()
        except ExchangeError:
            pass  # they stay due, and the account matters more

    def _save_rechecks(self) -> None:
        self._database.note("rechecks", [[*horizon, at] for horizon, at in self._rechecks.items()])

    async def _get_list(self, get_request: Request, read: Callable[[Any], Result]) -> Result:
        return await self.http.call(get_request, read, max_bytes=LARGE_REPLY)


async def last_error(http: RetryingClient, writer: RequestWriter) -> str | None:
    """The reason for the key's latest error. A host that answers a bare `false` gives it nowhere else."""
    try:
        get_request = writer.read_own("errors")
        return await http.call(get_request, lambda errors: sanitized(json.loads(errors[0])["reason"]), attempts=1)
    except ExchangeError:
        return None
