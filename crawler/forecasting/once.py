"""Forecasts recorded series once, from their ends, as the daemon would on first meeting them."""

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from crawler.files import Recording
from crawler.forecasting.fits import run_fits
from crawler.forecasting.group import Group, GroupForecast
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.sandbox import BlockingWorkers
from crawler.forecasting.settings import Assignment, assignment_for
from crawler.game.names import stream_names
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.workers import InlineWorkers


def forecast_once(
    recordings: Sequence[Recording],
    assignments: Sequence[Assignment],
    delays: Sequence[int],
    seed: int,
    events: LogAggregator,
) -> list[list[GroupForecast]]:
    """For each recording, a forecast for each delay. One that fails has none, and `events` holds the reason."""
    names = stream_names([recording.name for recording in recordings])
    groups: dict[int, Group] = {}
    with threadpool_limits(1):
        for name, recording in zip(names, recordings, strict=True):
            assignment = assignment_for(name, assignments)
            pipeline = Pipeline(name, assignment, delays, seed, events.fault)
            if pipeline.observe(recording.times, recording.values):
                if id(assignment) not in groups:
                    groups[id(assignment)] = Group(assignment, seed, BlockingWorkers, lambda: 0.0, events)
                groups[id(assignment)].join(pipeline)
        # A thread of its own, since the caller may be inside an event loop, as in a notebook.
        with ThreadPoolExecutor(1) as thread:
            results = thread.submit(asyncio.run, _forecast_groups(list(groups.values()), events)).result()
    return [results.get(name, []) for name in names]


async def _forecast_groups(groups: list[Group], events: LogAggregator) -> dict[str, list[GroupForecast]]:
    results: dict[str, list[GroupForecast]] = {}
    for group in groups:
        with contextlib.closing(group):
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
