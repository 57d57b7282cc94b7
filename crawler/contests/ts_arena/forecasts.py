"""The quantiles of a round's series at the round's own times. The arena does not check an upload's times."""

import math
from collections.abc import Sequence

import numpy as np

from crawler.config import Config
from crawler.contests.ts_arena.rounds import LEVELS, Round
from crawler.files import Recording
from crawler.forecasting.once import forecast_once
from crawler.forecasting.targets import MAX_TARGETS, Targets
from crawler.runtime.log_aggregator import LogAggregator
from strategies.compiled import Floats

Fault = tuple[str, str, str]
"""An event, its subject and its reason."""


def aligned(round: Round, context: Sequence[Recording]) -> Round:
    """The round, started at the first of the context's steps that is new and not before the stated start."""
    newest = max(each.times.item(-1) for each in context)
    steps_ahead = max(math.ceil((round.start - newest) / round.interval - 1e-6), 1)
    return round._replace(start=newest + steps_ahead * round.interval)


def forecast_round(round: Round, context: Sequence[Recording], config: Config) -> tuple[dict[str, Floats], list[Fault]]:
    """Each series' quantiles, a row for each of the round's times, and the faults on the way. It runs in a worker."""
    times, events = round.times(), _FaultList()
    # A series may end well before the round starts, and is then forecast across the gap.
    steps = {each.name: math.ceil((times[-1] - each.times[-1]) / round.interval) for each in context}
    usable = [each for each in context if len(each.times) > 1 and steps[each.name] <= MAX_TARGETS]
    targets = Targets(steps=max((steps[each.name] for each in usable), default=1))
    results = forecast_once(usable, config.strategies, targets, config.seed, events, config) if usable else []
    quantiles = {}
    for recording, path in zip(usable, results, strict=True):
        if path:
            # By time, not by position: the calendar skips the hours in which a series never has a point.
            stamps = np.array([each.forecast.timestamp for each in path])
            nearest = ((stamps[1:] + stamps[:-1]) / 2).searchsorted(times)
            quantiles[recording.name] = np.array([path[index].forecast.quantiles(LEVELS) for index in nearest])
    for recording in context:
        if recording.name not in quantiles:
            events.fault("series_not_forecast", recording.name, "too short, too old or failed; its last value is sent")
            quantiles[recording.name] = np.full((round.steps, len(LEVELS)), recording.values[-1])
    return quantiles, events.listed


class _FaultList(LogAggregator):
    """An aggregator that lists its faults, for the daemon to log."""

    def __init__(self) -> None:
        super().__init__()
        self.listed: list[Fault] = []

    def fault(self, event: str, subject: str, reason: object) -> None:
        self.listed.append((event, subject, str(reason)))
