"""Enters each of the arena's rounds once."""

from collections.abc import Callable

import numpy as np
import structlog

from crawler.config import Config
from crawler.config.contests import ArenaSettings
from crawler.contests.ts_arena.client import ArenaClient
from crawler.contests.ts_arena.forecasts import aligned, forecast_round
from crawler.contests.ts_arena.rounds import Entry, Round, SeriesEntry
from crawler.contests.ts_arena.scoring import RoundScorer
from crawler.contests.ts_arena.store import EntryStore
from crawler.exchange.interface import ExchangeError, Refused
from crawler.exchange.remote.retrying import NotFound
from crawler.exchange.wire import Transport
from crawler.files import Recording
from crawler.forecasting.sandbox import failure_reason
from crawler.runtime.clock import Clock
from crawler.runtime.database import Database
from crawler.runtime.jobs import Job, TaskSet
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.workers import Workers
from strategies.compiled import Floats

log = structlog.get_logger()

MIN_FORECAST_SECONDS, MAX_FORECAST_SECONDS = 60.0, 300.0
SILENT_SECONDS = 120.0


class ArenaPlayer:
    """The job that polls for rounds, forecasts them in a worker and uploads the result.

    A forecast is saved before it is sent. So after a lost reply or a crash the same one is sent again, and the one
    that is scored here is the one that the arena holds.
    """

    def __init__(
        self,
        settings: ArenaSettings,
        config: Callable[[], Config],
        transport: Transport,
        clock: Clock,
        rng: np.random.Generator,
        database: Database,
        workers: Workers,
        events: LogAggregator,
    ) -> None:
        """`config` gives the latest configuration, for its strategies. `workers` is closed after each forecast."""
        self._settings, self._config, self._clock = settings, config, clock
        self._database, self._workers, self._events = database, workers, events
        self._client = ArenaClient(settings, transport, clock, rng)
        self._store = EntryStore(database, f"{settings.model} on {settings.url}")
        self._scorer = RoundScorer(self._client, self._store, clock, events)
        self._tasks = TaskSet()
        self._answered_at = clock.now()
        self._poll_failure: ExchangeError | None = None
        self._failures: dict[int, str] = {}
        """Why the latest try failed, for each round that is not entered yet."""
        self._missed: str | None = None

    def job(self) -> Job:
        async def start_turn() -> None:
            if not self._tasks:  # a turn may take longer than a job is allowed
                self._tasks.start(self.take_turn())

        return Job("ts_arena", start_turn, self._settings.poll_seconds)

    async def stop(self) -> None:
        await self._tasks.cancel()
        self._workers.close()

    def trouble(self) -> str | None:
        """What keeps rounds from being entered, if anything does."""
        failure, silence = self._poll_failure, self._clock.now() - self._answered_at
        if isinstance(failure, Refused) or (failure and silence >= SILENT_SECONDS):
            return f"TS-Arena's rounds cannot be listed: {failure}"
        waiting = (f"round {key} of TS-Arena is not entered yet: {why}" for key, why in self._failures.items())
        return next(waiting, self._missed)

    async def take_turn(self) -> None:
        """Enter the open rounds, close those that are over, and look for outcomes."""
        try:
            rounds, unreadable = await self._client.open_rounds()
        except ExchangeError as error:
            self._poll_failure = error
            self._events.fault("arena_unavailable", self._settings.url, str(error))
            return
        self._answered_at, self._poll_failure = self._clock.now(), None
        for round_id in unreadable:
            self._events.fault("round_failed", f"round {round_id}", "its times, frequency or horizon cannot be used")
        # The arena's list says what is open, not our clock, which may be wrong.
        listed = {each.id for each in rounds}
        for entry in self._store.in_state("open"):
            if entry.round.id not in listed and self._clock.now() > entry.round.closes:
                self._close(entry)
        for entry in [entry for entry in map(self._store.entry, rounds) if entry.state in ("open", "missed")]:
            try:
                await self._enter(entry)
            except Exception as error:  # one round must not cost the others
                reason = str(error) if isinstance(error, ExchangeError) else f"unexpected {type(error).__name__}"
                self._failures[entry.round.id] = reason
                self._events.fault("round_failed", f"round {entry.round.id}", reason)
        if not self._failures:
            await self._scorer.ask_for_outcomes()

    async def _enter(self, entry: Entry) -> None:
        entry.state = "open"
        self._store.changed(entry)
        if not entry.series and not await self._prepare(entry):
            return
        entry.uploads += 1
        self._store.changed(entry)
        self._database.try_to_save(self._events.fault)  # a full disk is no reason to miss the round
        unsent = {name: each.quantiles for name, each in entry.series.items() if not each.accepted}
        try:
            receipt = await self._client.upload(entry.round, unsent)
        except NotFound:
            if not await self._client.register_model():
                raise
            log.info("model_registered", model=self._settings.model)
            receipt = await self._client.upload(entry.round, unsent)
        # Points that the arena holds already count as neither new nor errors, which only a repeat can explain.
        if not (receipt.is_whole or receipt.errors or entry.uploads > 1):
            raise ExchangeError("the arena stored less than was sent; has another daemon entered this model?")
        for name in unsent.keys() - receipt.refused:
            entry.series[name].accepted = True
        self._store.changed(entry)
        if receipt.errors:
            raise ExchangeError(f"{len(receipt.refused)} series refused: {receipt.errors[0]}")
        self._close(entry)

    async def _prepare(self, entry: Entry) -> bool:
        """Give the entry its forecasts. False means that the round is not ready, or no longer open."""
        context = await self._client.context(entry.round.id)
        # The arena moves a round's start when it prepares the context, so an earlier list may be out of date.
        rounds = (await self._client.open_rounds())[0] if context else []
        if (current := next((each for each in rounds if each.id == entry.round.id), None)) is None:
            return False
        current = aligned(current, context)
        quantiles = await self._forecast(current, context)
        entry.round = current
        for each in context:
            entry.series[each.name] = SeriesEntry(
                each.values.item(-1), quantiles[each.name], np.full(current.steps, np.nan)
            )
        self._scorer.add_context(current, context)
        return True

    async def _forecast(self, round: Round, context: list[Recording]) -> dict[str, Floats]:
        """The configured strategies' quantiles or, if those fail or use up a third of the time left, the default's."""
        config = self._config()
        for chosen in (config, config.model_copy(update={"strategies": (), "bounds": {}})):
            seconds = min(max((round.closes - self._clock.now()) / 3, MIN_FORECAST_SECONDS), MAX_FORECAST_SECONDS)
            try:
                quantiles, faults = await self._workers.run(seconds, forecast_round, round, context, chosen)
            except Exception as error:
                reason = failure_reason(error, seconds)
                self._events.fault("round_failed", f"round {round.id}", f"{reason}; trying the default strategies")
                continue
            finally:
                self._workers.close()  # rounds are hours apart, and its memory is better freed
            for fault in faults:
                self._events.fault(*fault)
            return quantiles
        raise ExchangeError(f"it could not be forecast: {reason}")

    def _close(self, entry: Entry) -> None:
        round, accepted = entry.round, len(entry.accepted())
        reason = self._failures.pop(round.id, "it closed before it could be entered")
        entry.state = "entered" if accepted else "missed"
        self._store.changed(entry)
        if accepted:
            self._missed = None
            log.info("round_entered", round=round.id, name=round.name, series=accepted, steps=round.steps)
        if not accepted or accepted < len(entry.series):
            self._missed = f"round {round.id} of TS-Arena was {'partly ' if accepted else ''}missed: {reason}"
            log.warning("round_missed", round=round.id, name=round.name, accepted=accepted, reason=reason)
