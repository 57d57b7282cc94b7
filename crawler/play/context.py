"""The dependencies and settings that the parts of the loop share. Code outside `play` reads a Snapshot instead."""

from collections.abc import Callable
from dataclasses import dataclass, field

from crawler.exchange.interface import Exchange, Listing
from crawler.files import Recording
from crawler.forecasting.data_settings import DataSettings
from crawler.forecasting.group import GroupForecast
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.settings import Assignment, assignment_for
from crawler.forecasting.targets import Targets
from crawler.game.rules import Terms
from crawler.play.bankroll import Bankroll
from crawler.play.ledger import Ledger
from crawler.play.positions import Positions
from crawler.play.regions import region_and_bounds
from crawler.play.settings import BankrollSettings, StreamSettings
from crawler.play.stream_state import StreamState
from crawler.runtime.clock import Clock
from crawler.runtime.log_aggregator import LogAggregator
from crawler.watch.settings import WatchSettings
from crawler.watch.watcher import Watcher
from strategies import Series
from strategies.compiled import Floats

ForecastCallback = Callable[[Series, GroupForecast, Floats], None]
"""A callback that receives each forecast, with its raw form and uncertainty, and its scenarios, submitted or not."""
TargetsCallback = Callable[[Pipeline, list[GroupForecast]], None]
"""A callback that receives a stream's forecasts for its horizons and then its steps, which are not submitted."""


@dataclass(frozen=True)
class Plan:
    """The part of the configuration that says how to play."""

    streams: StreamSettings = field(default_factory=StreamSettings)
    strategies: tuple[Assignment, ...] = ()
    bankroll: BankrollSettings = field(default_factory=BankrollSettings)
    seed: int = 0
    data: DataSettings = field(default_factory=DataSettings)
    targets: Targets = field(default_factory=Targets)
    """The horizons and steps that every stream is forecast at, beside the game's delays."""
    watch: WatchSettings = field(default_factory=WatchSettings)


@dataclass
class Context:
    """The loop's shared dependencies. Only Crawler replaces `plan` and `terms`, and only Discovery edits `streams`."""

    plan: Plan
    clock: Clock
    exchange: Exchange
    events: LogAggregator
    ledger: Ledger
    bankroll: Bankroll
    positions: Positions
    watcher: Watcher
    terms: Terms = field(default_factory=Terms)
    streams: dict[str, StreamState] = field(default_factory=dict)
    recordings: dict[str, Recording] = field(default_factory=dict)
    """The files' series that are being played, by stream name, for their feature columns."""
    on_forecast: list[ForecastCallback] = field(default_factory=list)
    on_targets: list[TargetsCallback] = field(default_factory=list)

    def delays(self) -> tuple[int, ...]:
        """The delays that the exchange offers and the user wants."""
        wanted = self.plan.streams.delays
        return tuple(delay for delay in self.terms.delays if wanted is None or delay in wanted)

    def new_pipeline(self, name: str, listing: Listing) -> Pipeline:
        region, bounds = region_and_bounds(name, listing.facts, self.plan.data)
        assignment, targets = assignment_for(name, self.plan.strategies), self.targets_for(name, listing)
        criteria = self.watcher.criteria(name, listing)
        return Pipeline(name, assignment, targets, self.plan.seed, self.events.fault, region, bounds, criteria)

    def targets_for(self, name: str, listing: Listing) -> Targets:
        """All that a stream is forecast at. A watched one has the watcher's horizons and the next point."""
        delays, asked = () if listing.facts.is_discovered else self.delays(), self.plan.targets
        if not asked and self.watcher.watches(name, listing):
            return Targets(delays, self.plan.watch.horizons, 1)
        return Targets(delays, asked.horizons, asked.steps)
