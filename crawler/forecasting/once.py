"""Forecasts recorded series once, from their ends, as the daemon would on first meeting them."""

import asyncio
import contextlib
import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from crawler.errors import InputError
from crawler.files import Recording
from crawler.forecasting.crossing import Crossing, Side, find_crossing
from crawler.forecasting.data_settings import DataSettings, check_values, in_utc
from crawler.forecasting.feature_columns import check_feature_columns
from crawler.forecasting.fits import run_fits
from crawler.forecasting.group import Group, GroupForecast
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.sandbox import BlockingWorkers
from crawler.forecasting.settings import Assignment, assignment_for
from crawler.forecasting.targets import Targets
from crawler.game.names import stream_names
from crawler.runtime.children import end_with
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.workers import InlineWorkers

DEFAULT_STEPS = 12
LAST_TIME = 2.22e11
BATCH_SERIES = 25
MIN_SERIES_FOR_PARALLEL = 300
"""Fewer are forecast in less time than workers take to start."""


@dataclass(frozen=True)
class Request:
    """What to forecast for each series, and how."""

    assignments: Sequence[Assignment]
    targets: Targets | Sequence[int]
    seed: int
    data: DataSettings = field(default_factory=DataSettings)
    limit: float | None = None
    side: Side | None = None


class SeriesForecast(NamedTuple):
    """One series' forecast for each target, and its crossing of the request's limit."""

    forecasts: list[GroupForecast]
    crossing: Crossing | None = None


def forecast_once(
    recordings: Sequence[Recording],
    assignments: Sequence[Assignment],
    targets: Targets | Sequence[int],
    seed: int,
    events: LogAggregator,
    data: DataSettings | None = None,
) -> list[list[GroupForecast]]:
    """The forecasts of `forecast_recordings`, made in this process."""
    request = Request(assignments, targets, seed, data or DataSettings())
    return [each.forecasts for each in forecast_recordings(recordings, request, events, jobs=1)]


def forecast_recordings(
    recordings: Sequence[Recording], request: Request, events: LogAggregator, jobs: int | None = None
) -> list[SeriesForecast]:
    """Each recording's forecasts. One that fails has none, and `events` holds the reason.

    Many are spread over `jobs` processes, by default one for each core, which changes no forecast.
    Raises InputError if any breaks its bounds, or if there is just one and it cannot be forecast.
    """
    named = dict(zip(stream_names([each.name for each in recordings]), recordings, strict=True))
    check_feature_columns(named, request.assignments)
    together: dict[str, Recording] = {}
    apart = []
    for name, recording in named.items():
        check_values(recording.name, recording.values, request.data.bounds_for(name))
        assignment = assignment_for(name, request.assignments)
        # The first stays here too, so that any kernels are compiled once and not by every worker.
        if not together or assignment.is_batched or any(each.traits.pooled for each in assignment.use):
            together[name] = recording
        else:
            apart.append((name, recording))
    results = _forecast_batch(together, request, events, is_alone=len(named) == 1)
    batches = [dict(apart[start : start + BATCH_SERIES]) for start in range(0, len(apart), BATCH_SERIES)]
    if jobs == 1 or len(apart) < MIN_SERIES_FOR_PARALLEL:
        for batch in batches:
            results |= _forecast_batch(batch, request, events)
    else:
        from joblib import Parallel, delayed, parallel_config

        with parallel_config("loky", initializer=end_with, initargs=(os.getpid(),)):
            for made, faults in Parallel(jobs or -1)(delayed(_forecast_in_worker)(each, request) for each in batches):
                results |= made
                for event, reason in faults.elements():
                    events.fault(event, "worker", reason)
    return [results.get(name, SeriesForecast([])) for name in named]


def _forecast_in_worker(
    batch: dict[str, Recording], request: Request
) -> tuple[dict[str, SeriesForecast], Counter[tuple[str, str]]]:
    events = LogAggregator()
    return _forecast_batch(batch, request, events), events.unreported_faults()


def _forecast_batch(
    batch: dict[str, Recording], request: Request, events: LogAggregator, is_alone: bool = False
) -> dict[str, SeriesForecast]:
    groups: dict[int, Group] = {}
    in_epochs: dict[str, Recording] = {}
    crossings: dict[str, Crossing] = {}
    data, seed = request.data, request.seed
    with threadpool_limits(1), contextlib.ExitStack() as stack:
        for name, recording in batch.items():
            assignment = assignment_for(name, request.assignments)
            region = data.region_of(recording.times, recording.offsets)
            pipeline = Pipeline(name, assignment, request.targets, seed, events.fault, region, data.bounds_for(name))
            in_epochs[name] = replace(recording, times=in_utc(recording.times, recording.offsets, region))
            pipeline.observe(in_epochs[name].times, recording.values)
            try:
                check_forecastable(pipeline)
            except InputError as error:
                if is_alone:
                    raise
                events.fault("stream_failed", name, f"{recording.name}: {error}")
                continue
            if request.limit is not None:
                crossings[name] = crossing_of(pipeline, request.limit, request.side)
            if id(assignment) not in groups:
                groups[id(assignment)] = Group(assignment, seed, BlockingWorkers, lambda: 0.0, events, in_epochs)
                stack.callback(groups[id(assignment)].close)
            groups[id(assignment)].join(pipeline)
        results = forecast_groups(list(groups.values()), events)
    return {name: SeriesForecast(forecasts, crossings.get(name)) for name, forecasts in results.items()}


def crossing_of(pipeline: Pipeline, limit: float, side: Side | None) -> Crossing:
    """When the stream will reach the limit, which is never if that lies outside its bounds."""
    crossing, (low, high) = find_crossing(pipeline.series, limit, side), pipeline.bounds
    is_possible = limit <= high if crossing.side == "above" else limit >= low
    return crossing if is_possible else crossing._replace(earliest=math.inf, likely=math.inf, latest=math.inf)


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
