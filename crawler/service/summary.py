"""What a person who follows the log is told, now and then."""

from collections.abc import Callable

import structlog

from crawler.game.names import Horizon
from crawler.play.crawler import Crawler
from crawler.runtime.jobs import Job

log = structlog.get_logger()

FLUSH_SECONDS = 2.0


class SummaryLogger:
    def __init__(self, crawler: Crawler, every: float, weights: Callable[[], dict[str, float]] = dict) -> None:
        self._crawler, self.every, self._weights = crawler, every, weights
        self._elapsed = 0.0
        self._next_summary = FLUSH_SECONDS
        self._paid_yet = False
        self._late_turns = 0
        self.headline = "Starting"

    def job(self) -> Job:
        return Job("bulletin", self._publish, FLUSH_SECONDS, wall_clock=True)

    async def _publish(self) -> None:
        self._elapsed += FLUSH_SECONDS
        self._crawler.context.events.flush(self._elapsed)
        # The first submissions and the first rewards are news; after that, a regular summary will do.
        first_pay = not self._paid_yet and self._crawler.rewards.unreported
        if first_pay or (self._elapsed >= self._next_summary and self._crawler.progress.turns):
            self._next_summary = self._elapsed + self.every
            self.summarise()

    def summarise(self) -> None:
        self._report_rewards()
        crawler = self._crawler
        context, account, progress = crawler.context, crawler.rewards.account, crawler.progress
        records, earned = context.ledger.entries.values(), context.ledger.totals()
        playing = sum(record.playing for record in records)
        balance = round(account.balance, 2) if account else None
        rank = account.rank if account and earned.settlements else None
        late, self._late_turns = progress.late_turns - self._late_turns, progress.late_turns
        log.info(
            "summary",
            streams=len(context.streams),
            horizons=playing,
            submissions=sum(record.submissions for record in records),
            settlements=earned.settlements,
            balance=balance,
            rank=rank,
            weights=self._weights(),
            backlog=progress.backlog,
            late=late,
            faults=context.events.faults.total(),
        )
        self.headline = f"Playing {playing} horizons of {len(context.streams)} streams; balance {balance}"
        self.headline += f"; rank {rank}" if rank else ""
        self.headline += f"; {late} turns late" if late else ""

    def _report_rewards(self) -> None:
        gains, self._crawler.rewards.unreported = self._crawler.rewards.unreported, {}
        if not gains:
            return
        self._paid_yet = True
        skill = {horizon: gain.total - gain.subsidy for horizon, gain in gains.items()}
        best, worst = max(skill, key=skill.__getitem__), min(skill, key=skill.__getitem__)
        log.info(
            "rewards",
            settlements=sum(gain.settlements for gain in gains.values()),
            skill=round(sum(skill.values()), 2),
            subsidy=round(sum(gain.subsidy for gain in gains.values()), 2),
            best=f"{best} {skill[best]:+.2f}",
            thanks_to=self._most_trusted(best),
            worst=f"{worst} {skill[worst]:+.2f}",
        )

    def _most_trusted(self, horizon: Horizon) -> str | None:
        stream = self._crawler.context.streams.get(horizon.stream)
        standings = stream.pipeline.member_scores() if stream and stream.pipeline else []
        weights = {name: weight for delay, name, weight, _ in standings if delay == horizon.delay}
        return max(weights, key=weights.__getitem__, default=None)
