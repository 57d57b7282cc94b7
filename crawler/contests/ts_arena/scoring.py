"""Scores our entries from the outcomes, by the arena's rules."""

import math

import numpy as np
import structlog

from crawler.contests.ts_arena.client import ArenaClient
from crawler.contests.ts_arena.rounds import LEVELS, MEDIAN, Entry, Round, Score, SeriesEntry
from crawler.contests.ts_arena.store import EntryStore
from crawler.exchange.interface import ExchangeError
from crawler.files import Recording
from crawler.runtime.clock import Clock
from crawler.runtime.log_aggregator import LogAggregator

log = structlog.get_logger()

GRACE_SECONDS = 86400.0
"""This long after a round's end, a series is scored if it has MIN_COVERAGE of its outcomes, and otherwise never."""
MIN_COVERAGE = 0.95
GIVE_UP_SECONDS = 7 * GRACE_SECONDS


class RoundScorer:
    """The collector of outcomes, which scores each round once it has them.

    Later rounds' contexts bring most outcomes at no cost. The route for a round's own is asked sparingly, since
    its reply also holds each series' whole history and every rival's forecast.
    """

    def __init__(self, client: ArenaClient, store: EntryStore, clock: Clock, events: LogAggregator) -> None:
        self._client, self._store, self._clock, self._events = client, store, clock, events
        self._ask_at: dict[int, float] = {}

    def add_context(self, round: Round, context: list[Recording]) -> None:
        """Take outcomes from a later round's context."""
        for entry in self._store.in_state("entered"):
            if entry.round.interval == round.interval:
                self._add_outcomes(entry, context, is_final=False)

    async def ask_for_outcomes(self) -> None:
        """Ask about one round that has ended, if any is due."""
        now = self._clock.now()
        entry = next((each for each in self._store.in_state("entered") if self._due_at(each) <= now), None)
        if entry is None:
            return
        round, age = entry.round, now - entry.round.end
        self._ask_at[round.id] = now + min(max(age, round.interval), GRACE_SECONDS / 4)
        try:
            self._add_outcomes(entry, await self._client.outcomes(round.id), is_final=age > GRACE_SECONDS)
        except ExchangeError as error:
            self._events.fault("outcomes_unavailable", f"round {round.id}", str(error))
            self._add_outcomes(entry, [], is_final=age > GIVE_UP_SECONDS)

    def _due_at(self, entry: Entry) -> float:
        round = entry.round
        if round.id not in self._ask_at:
            wait = min(round.end - round.start, GRACE_SECONDS) if self._store.recurs(entry) else 0.0
            self._ask_at[round.id] = round.end + wait
        return self._ask_at[round.id]

    def _add_outcomes(self, entry: Entry, recordings: list[Recording], is_final: bool) -> None:
        accepted = entry.accepted()
        for recording in recordings:
            if recording.name in accepted:
                _fill(accepted[recording.name], entry.round, recording)
                self._store.changed(entry)
        if is_final or not any(np.isnan(each.outcomes).any() for each in accepted.values()):
            for series in accepted.values():
                series.score = score(series)
            scores = [each.score for each in accepted.values() if each.score]
            entry.state = "scored" if scores else "unscored"
            self._store.changed(entry)
            self._ask_at.pop(entry.round.id, None)
            finite = [each.mase for each in scores if math.isfinite(each.mase)]
            mase = round(sum(finite) / len(finite), 3) if finite else None
            wins = sum(each.mae < each.naive_mae for each in scores)
            log.info("round_scored", round=entry.round.id, series=len(scores), mase=mase, beat_naive=wins)


def score(series: SeriesEntry) -> Score | None:
    """The series' score, or None if too few of its outcomes are known."""
    known = ~np.isnan(series.outcomes)
    if known.mean() < MIN_COVERAGE:
        return None
    outcomes, levels = series.outcomes[known], np.array(LEVELS)
    errors = outcomes[:, None] - series.quantiles[known]
    mae, naive_mae = float(np.abs(errors[:, MEDIAN]).mean()), float(np.abs(outcomes - series.last_value).mean())
    mase = mae / naive_mae if naive_mae else math.inf if mae else 0.0
    return Score(mase, mae, naive_mae, float(2 * np.maximum(levels * errors, (levels - 1) * errors).mean()))


def _fill(series: SeriesEntry, round: Round, points: Recording) -> None:
    """Set the outcome of each step that has points to their mean."""
    steps = (points.times - round.start) // round.interval
    inside = (steps >= 0) & (steps < round.steps)
    counts = np.bincount(steps[inside].astype(int), minlength=round.steps)
    sums = np.bincount(steps[inside].astype(int), points.values[inside], minlength=round.steps)
    np.divide(sums, counts, out=series.outcomes, where=counts > 0)
