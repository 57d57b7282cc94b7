"""What the crawler holds in memory about each stream that it follows."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from crawler.exchange.interface import Listing
from crawler.forecasting.pipeline import Pipeline
from crawler.play.horizon_state import HorizonState
from crawler.play.polling import PollScheduler

QUIET_PERIODS = 20
QUIET_SECONDS = 1800.0
MAX_SKEW = 2 * 3600.0
"""How far the exchange's clock may be behind ours before a live stream looks dead at first sight."""
MAX_BACKOFF_SECONDS = 600.0
ERRORS_BETWEEN_REBUILDS = 64


@dataclass(slots=True, eq=False)
class StreamState:
    """One followed stream. Anyone may read its fields, and only its methods change them."""

    name: str
    listing: Listing
    last_point_at: float
    """When, by our clock, its newest point came."""
    poller: PollScheduler = field(default_factory=PollScheduler)
    pipeline: Pipeline | None = None
    """Built or restored at the stream's first turn, so that a restart need not wait for them all."""
    announced: bool = False
    """Whether we are told of its arrivals, and so need not poll."""
    owes_forecast: bool = True
    """Whether a forecast from the newest point has yet to be started."""
    withdrawn_delays: tuple[int, ...] = ()
    """The delays that the user has left with `crawler withdraw`."""
    failures: int = 0
    """Consecutive turns that failed, for any cause."""
    internal_errors: int = 0
    """Turns since the last forecast that failed for a cause other than the exchange."""
    saved_at: float = -math.inf
    saved_count: int = 0
    horizons: defaultdict[int, HorizonState] = field(default_factory=lambda: defaultdict(HorizonState))
    """By delay."""

    @property
    def is_unsaved(self) -> bool:
        return self.pipeline is not None and self.pipeline.series.count != self.saved_count

    def is_dead(self, now: float) -> bool:
        """Whether it has missed many points in a row. Times at which its calendar has none do not count."""
        quiet, allowed = now - self.last_point_at, max(QUIET_SECONDS, QUIET_PERIODS * self.poller.period)
        if quiet <= allowed or self.pipeline is None or not self.pipeline.series.count:
            return quiet > allowed
        calendar, last = self.pipeline.series.calendar, self.pipeline.history.last_time
        steps = max(QUIET_PERIODS, round(QUIET_SECONDS / calendar.gap))
        return not calendar.has_closures or quiet > float(calendar.times_after(last, steps)) - last

    def update_listing(self, listing: Listing) -> None:
        self.listing = listing

    def stop_polling(self) -> None:
        self.announced = True

    def attach_pipeline(self, pipeline: Pipeline, now: float) -> None:
        """Take a new or restored pipeline, and time the polls by the points that it holds."""
        self.pipeline = pipeline
        if pipeline.series.count:
            self.poller = PollScheduler()
            self.poller.record_points(pipeline.series.times, now, pipeline.series.calendar)
            self.last_point_at = min(now, pipeline.series.times[-1] + MAX_SKEW)
            self.mark_saved(now)

    def drop_pipeline(self) -> None:
        """Have the next turn build the pipeline again."""
        self.pipeline = None

    def reset(self) -> None:
        """Drop the pipeline and what is known of the stream's timing."""
        self.pipeline, self.poller = None, PollScheduler()

    def mark_saved(self, now: float) -> None:
        assert self.pipeline is not None
        self.saved_at, self.saved_count = now, self.pipeline.series.count

    def record_points(self, count: int, now: float, first: bool) -> float:
        """Record that the pipeline has just learned `count` points, perhaps its `first`. Returns when to poll next."""
        assert self.pipeline is not None
        times = self.pipeline.series.times
        self.owes_forecast = True
        self.last_point_at = min(now, times[-1] + MAX_SKEW) if first else now
        return self.poller.record_points(times[-count:], now, self.pipeline.series.calendar)

    def request_forecast(self) -> None:
        """Have the next turn forecast even if it brings no new point."""
        self.owes_forecast = True

    def claim_forecast(self) -> bool:
        """Whether a forecast is owed and possible. If so, the caller must make it or call `request_forecast`."""
        if not (self.owes_forecast and self.pipeline and self.pipeline.series.count):
            return False
        self.owes_forecast = False
        return True

    def forget_submissions(self) -> None:
        """Have the next forecasts sent even if they are the same as the last."""
        for horizon in self.horizons.values():
            horizon.forget_submission()

    def record_lost_history(self) -> None:
        """The exchange has lost the points that we knew, and our submissions with them: wait for a new point."""
        self.forget_submissions()
        self.owes_forecast = False

    def set_withdrawn(self, delays: tuple[int, ...]) -> bool:
        """Stay out of these delays only. Returns whether any other was let back in, and so needs a forecast."""
        released = any(delay not in delays for delay in self.withdrawn_delays)
        self.withdrawn_delays = delays
        self.owes_forecast |= released
        return released

    def back_off(self, internal: bool) -> float:
        """Count a failed turn. Returns the seconds to wait, which double up to the stream's period."""
        self.failures += 1
        self.internal_errors += internal
        return min(2.0 ** min(self.failures, 20) / 2, max(self.poller.period, 1.0), MAX_BACKOFF_SECONDS)

    @property
    def needs_rebuild(self) -> bool:
        """Whether the latest internal error calls for a new pipeline: the second does, and then one now and then."""
        return self.internal_errors % ERRORS_BETWEEN_REBUILDS == 2

    def clear_backoff(self, forecast_made: bool) -> None:
        """Record a turn that succeeded. Only one that made a forecast shows that the pipeline works."""
        self.failures = 0
        if forecast_made:
            self.internal_errors = 0
