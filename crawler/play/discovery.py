"""Follows streams as they appear, and lets go of those that vanish or are filtered out."""

from crawler.exchange.interface import Listing, StreamFacts
from crawler.game.names import RETIRED, Horizon, is_valid_name
from crawler.play.checkpoints import Checkpoints
from crawler.play.context import Context
from crawler.play.settings import StreamSettings
from crawler.play.stream_queue import StreamQueue
from crawler.play.stream_state import StreamState
from crawler.runtime.settings import matches

VANISHED = "the stream is no longer listed"
DEAD = "the stream has gone quiet"
UNWANTED_DELAY = "its delay is not among those to play"
WITHDRAWN = "withdrawn by hand; `crawler withdraw --undo` lets it back"


def ignore_reason(name: str, listing: Listing, settings: StreamSettings) -> str | None:
    """Why the configuration rules a stream out, or None if it does not."""
    if not is_valid_name(name):
        return "its name is not valid"
    if matches(name, settings.exclude):
        return "streams.exclude matches it"
    if listing.own:
        return None
    if not matches(name, settings.include):
        return "streams.include does not match it"
    if listing.budget < settings.min_budget:
        return "its budget is under streams.min_budget"
    if settings.max_budget is not None and listing.budget > settings.max_budget:
        return "its budget is over streams.max_budget"
    return None


def _differ(facts: StreamFacts, others: StreamFacts) -> bool:
    """Whether they differ in more than labels, which mean nothing to a pipeline."""
    return facts is not others and facts._replace(labels=()) != others._replace(labels=())


class Discovery:
    """The keeper of the set of followed streams, which also leaves the horizons that are no longer wanted."""

    def __init__(self, context: Context, queue: StreamQueue, checkpoints: Checkpoints) -> None:
        self._context, self._queue, self._checkpoints = context, queue, checkpoints
        self.ignored: dict[str, str] = {}
        """The reason for each stream that is listed but not followed."""
        self._withdrawn: tuple[str, ...] = ()

    async def run(self) -> None:
        context = self._context
        listings = await context.exchange.streams()
        ignored_before, self.ignored = self.ignored, {}
        for name, listing in listings.items():
            if reason := self.consider(name, listing):
                self.ignored[name] = reason
                if ignored_before.get(name) != reason:
                    context.events.add("streams_ignored", name[:205], reason)
        for name in [name for name in context.streams if name not in listings or name in self.ignored]:
            if pipeline := context.streams.pop(name).pipeline:
                self._checkpoints.keep(pipeline)  # it may come back, and the exchange keeps less of its history
        now = context.clock.now()
        # A stream that was never played, such as a discovered one, has a checkpoint but no row in the ledger.
        for name in context.ledger.retire(listings, now) | self._checkpoints.long_gone(listings, now):
            self._checkpoints.forget(name)
        for stream in context.streams.values() if self._withdrawn else ():
            self._apply_withdrawals(stream)  # the exchange may offer other delays by now
        self._leave_unwanted()

    def consider(self, name: str, listing: Listing) -> str | None:
        """Follow the stream, or say why not."""
        context = self._context
        if reason := ignore_reason(name, listing, context.plan.streams):
            return reason
        if stream := context.streams.get(name):
            if stream.pipeline and _differ(listing.facts, stream.listing.facts):
                self._checkpoints.keep(stream.pipeline)
                stream.drop_pipeline()
            stream.update_listing(listing)
            if stream.announced and not stream.pipeline and not stream.failures:
                self._queue.schedule(stream, context.clock.now())  # its next point may be far off
        else:
            now = context.clock.now()
            context.streams[name] = StreamState(name, listing, last_point_at=now)
            self._queue.schedule(context.streams[name], now)
            if self._withdrawn:
                self._apply_withdrawals(context.streams[name])
        return None

    def withdraw(self, patterns: tuple[str, ...]) -> None:
        """Stay out of the horizons that match these patterns, and no longer out of any others."""
        if patterns == self._withdrawn:
            return
        self._withdrawn = patterns
        for stream in self._context.streams.values():
            self._apply_withdrawals(stream)
        for horizon in self._context.ledger.entries:
            if horizon != RETIRED and matches(str(horizon), patterns):
                self._context.positions.leave(horizon, WITHDRAWN)

    def _apply_withdrawals(self, stream: StreamState) -> None:
        delays = self._context.terms.delays
        if stream.set_withdrawn(tuple(at for at in delays if matches(str(Horizon(stream.name, at)), self._withdrawn))):
            self._queue.schedule(stream, self._context.clock.now())

    def _leave_unwanted(self) -> None:
        context = self._context
        now, delays = context.clock.now(), context.delays()
        dead = {name for name, stream in context.streams.items() if stream.is_dead(now)}
        for horizon, entry in context.ledger.entries.items():
            if not entry.playing:
                # An entry with no reason was created by its pay alone, as after a crash before the first save.
                if not entry.reason and matches(str(horizon), self._withdrawn):
                    context.positions.leave(horizon, WITHDRAWN)
                continue
            if horizon.stream not in context.streams:
                context.positions.leave(horizon, self.ignored.get(horizon.stream, VANISHED))
            elif horizon.stream in dead:
                context.positions.leave(horizon, DEAD)
            elif horizon.delay not in delays:
                context.positions.leave(horizon, UNWANTED_DELAY)
