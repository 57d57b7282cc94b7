"""The periodic `summary` and `rewards` lines of the log."""

from collections.abc import Callable

import structlog

from crawler.exchange.interface import Earnings
from crawler.game.names import Horizon
from crawler.play.crawler import Crawler
from crawler.play.snapshot import Snapshot
from crawler.runtime.jobs import Job

log = structlog.get_logger()

FLUSH_SECONDS = 2.0


class SummaryLogger:
    """A monitor that flushes aggregated events, and logs a summary every `every` seconds."""

    def __init__(self, crawler: Crawler, every: float, weights: Callable[[], dict[str, float]] = dict) -> None:
        self._snapshot, self._take_gains = crawler.snapshot, crawler.rewards.take_unreported
        self._events, self.every, self._weights = crawler.events, every, weights
        self._watcher = crawler.watcher
        self._elapsed = 0.0
        self._next_summary = FLUSH_SECONDS
        self._paid_yet = False
        self._late_turns = 0
        self.headline = "Starting"
        """The latest summary in one line, for `systemctl status`."""

    def job(self) -> Job:
        return Job("summary", self._tick, FLUSH_SECONDS, wall_clock=True)

    async def _tick(self) -> None:
        self._elapsed += FLUSH_SECONDS
        self._events.flush(self._elapsed)
        # The first submissions and the first rewards are logged at once, and later ones with the next summary.
        first_gains = {} if self._paid_yet else self._take_gains()
        if first_gains or (self._elapsed >= self._next_summary and self._snapshot().progress.turns):
            self._next_summary = self._elapsed + self.every
            self.summarise(first_gains)

    def summarise(self, gains: dict[Horizon, Earnings] | None = None) -> None:
        """Log the `gains`, by default those not yet reported, and then the summary."""
        snapshot = self._snapshot()
        if gains := gains or self._take_gains():
            self._paid_yet = True
            _log_rewards(gains, snapshot)
        playing, rank = snapshot.horizons.total(), snapshot.rank
        balance = round(snapshot.account.balance, 2) if snapshot.account else None
        late, self._late_turns = snapshot.progress.late_turns - self._late_turns, snapshot.progress.late_turns
        watched, firing = len(self._watcher.streams), len(self._watcher.alerts.firing)
        log.info(
            "summary",
            streams=len(snapshot.streams),
            horizons=playing,
            submissions=snapshot.submissions,
            settlements=snapshot.earnings.settlements,
            balance=balance,
            rank=rank,
            weights=self._weights(),
            backlog=snapshot.progress.backlog,
            late=late,
            faults=self._events.faults.total(),
            **({"watched": watched, "alerts": firing} if watched else {}),
        )
        self.headline = f"Playing {playing} horizons of {len(snapshot.streams)} streams; balance {balance}"
        self.headline += f"; rank {rank}" if rank else ""
        self.headline = f"Watching {watched} streams; {firing} alerts firing" if watched else self.headline
        self.headline += f"; {late} turns late" if late else ""


def _log_rewards(gains: dict[Horizon, Earnings], snapshot: Snapshot) -> None:
    skill = {horizon: gain.skill for horizon, gain in gains.items()}
    best, worst = max(skill, key=skill.__getitem__), min(skill, key=skill.__getitem__)
    weights = snapshot.weights(best)
    log.info(
        "rewards",
        settlements=sum(gain.settlements for gain in gains.values()),
        skill=round(sum(skill.values()), 2),
        subsidy=round(sum(gain.subsidy for gain in gains.values()), 2),
        best=f"{best} {skill[best]:+.2f}",
        thanks_to=max(weights, key=weights.__getitem__, default=None),
        worst=f"{worst} {skill[worst]:+.2f}",
    )
