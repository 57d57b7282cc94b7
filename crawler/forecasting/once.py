"""Forecasts recorded series once, from their ends, as the daemon would on first meeting them."""

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from crawler.errors import InputError
from crawler.files import Recording
from crawler.forecasting.data_settings import DataSettings, check_values, in_utc
from crawler.forecasting.fits import run_fits
from crawler.forecasting.group import Group, GroupForecast
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.sandbox import BlockingWorkers
from crawler.forecasting.settings import Assignment, assignment_for
from crawler.forecasting.targets import Targets
from crawler.game.names import stream_names
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.workers import InlineWorkers

LAST_TIME = 2.22e11


def forecast_once(
    recordings: Sequence[Recording],
    assignments: Sequence[Assignment],
    targets: Targets | Sequence[int],
    seed: int,
    events: LogAggregator,
    data: DataSettings | None = None,
) -> list[list[GroupForecast]]:
    """For each recording, a forecast for each target. One that fails has none, and `events` holds the reason.

    Raises InputError if any breaks its bounds, or if there is just one and it cannot be forecast.
    """
    names, data = stream_names([recording.name for recording in recordings]), data or DataSettings()
    groups: dict[int, Group] = {}
    with threadpool_limits(1), contextlib.ExitStack() as stack:
        for name, recording in zip(names, recordings, strict=True):
            assignment, bounds = assignment_for(name, assignments), data.bounds_for(name)
            check_values(recording.name, recording.values, bounds)
            region = data.region_of(recording.times, recording.offsets)
            pipeline = Pipeline(name, assignment, targets, seed, events.fault, region, bounds)
            pipeline.observe(in_utc(recording.times, recording.offsets, region), recording.values)
            try:
                check_forecastable(pipeline)
            except InputError as error:
                if len(recordings) == 1:
                    raise
                events.fault("stream_failed", name, f"{recording.name}: {error}")
                continue
            if id(assignment) not in groups:
                groups[id(assignment)] = Group(assignment, seed, BlockingWorkers, lambda: 0.0, events)
                stack.callback(groups[id(assignment)].close)
            groups[id(assignment)].join(pipeline)
        results = forecast_groups(list(groups.values()), events)
    return [results.get(name, []) for name in names]


def check_forecastable(pipeline: Pipeline) -> None:
    """Raise InputError if the stream has too few points, or if its targets lie beyond the calendar."""
    if not pipeline.series.count:
        raise InputError("There is no value to forecast from.")
    if pipeline.series.count == 1:
        raise InputError("One point is too few to forecast from: it shows neither how nor how often the series moves.")
    if pipeline.history.last_time + pipeline.targets.steps * pipeline.series.calendar.gap > LAST_TIME:
        raise InputError(f"{pipeline.targets.steps:,} steps would end after the year 9000.")


def forecast_groups(groups: list[Group], events: LogAggregator) -> dict[str, list[GroupForecast]]:
    """The forecasts of all the groups' streams, made after the fits that are due."""
    work = _forecast_groups(groups, events)
    if any(group.assignment.is_batched for group in groups):
        # A thread of its own, since the caller may be inside an event loop, as in a notebook.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    # Without workers nothing is waited for, so no event loop is needed.
    while True:
        try:
            work.send(None)
        except StopIteration as done:
            return done.value


async def _forecast_groups(groups: list[Group], events: LogAggregator) -> dict[str, list[GroupForecast]]:
    results: dict[str, list[GroupForecast]] = {}
    for group in groups:
        for pipelines in _ending_together(group):
            for fit in list(group.fits(pipelines)):
                await run_fits([fit], InlineWorkers(0), events.fault)
            results |= await group.forecast(pipelines)
    return results


def _ending_together(group: Group) -> Iterator[list[Pipeline]]:
    """Batches of streams that end at about the same time, earliest first, so that none learns from its future."""
    batch: list[Pipeline] = []
    for pipeline in sorted(group.pipelines.values(), key=lambda each: each.history.last_time):
        if batch and pipeline.history.last_time - batch[0].history.last_time > (batch[0].gap or 0) / 2:
            yield batch
            batch = []
        batch.append(pipeline)
    yield batch
