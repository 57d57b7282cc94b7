"""Streams that are forecast together: for siblings, pooled fits, plugins, post-processors and confidence."""

import asyncio
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from crawler.files import Recording
from crawler.forecasting.feature_columns import newest_features
from crawler.forecasting.fits import Fit, own_fits
from crawler.forecasting.isolated import IsolatedMember, MemberInputs, forecast_in_worker
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.post import PostProcessorChain, with_distribution
from crawler.forecasting.sandbox import Sandbox
from crawler.forecasting.settings import Assignment, MemberSettings, StepSettings
from crawler.game.forecast import Forecast
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.workers import Workers
from strategies import CrossSection, Series

if TYPE_CHECKING:
    from crawler.forecasting.uncertainty import UncertaintyScorer

MAX_POOLED_STREAMS = 1000
MAX_POOLED_STEPS = 6
FORECASTS_BETWEEN_YIELDS = 64

CrowdMedian = Callable[[str, Forecast], Awaitable[float]]
"""A callback that gives the median of the crowd's scenarios for a stream's forecast."""


@dataclass(slots=True)
class GroupForecast:
    """A forecast made in a group, with its uncertainty scores."""

    forecast: Forecast
    raw: Forecast
    """As it was before the post-processors."""
    uncertainty: dict[str, float] = field(default_factory=dict)
    sits_out: bool = False
    """Whether it is too uncertain to be submitted."""


class SharedFit:
    """The schedule and the latest results of a fit that serves the whole group."""

    def __init__(self, refit_every: int) -> None:
        self._refit_every, self._next_at = refit_every, 0
        self.results: deque[tuple[float, Any]] = deque(maxlen=2)
        """Each with the time of the newest point that it may have seen."""

    def claim(self, points: int, streams: int) -> bool:
        """Whether a fit is due. A young group is refitted each time that it has grown by half."""
        if points < self._next_at or not self._refit_every:
            return False
        self._next_at = points + max(min(self._refit_every * streams, points // 2), 1)
        return True

    def known_at(self, time: float) -> tuple[float, Any] | None:
        """The newest result that saw no point after `time`."""
        return next((result for result in reversed(self.results) if result[0] <= time), None)


class Group:
    """The streams that one assignment matches, with the workers, fits and post-processors that they share."""

    def __init__(
        self,
        assignment: Assignment,
        seed: int,
        worker_factory: Callable[[], Workers],
        now: Callable[[], float],
        events: LogAggregator,
        recordings: Mapping[str, Recording] | None = None,
    ) -> None:
        """`recordings` are the files' series behind the streams, by stream name, for their feature columns."""
        self.assignment, self._events, self._recordings = assignment, events, {} if recordings is None else recordings
        self.pipelines: dict[str, Pipeline] = {}
        self._series: dict[str, Series] = {}
        self._counted: dict[str, int] = {}
        self._points = 0
        self._latest: dict[str, tuple[int, list[Forecast], list[float]]] = {}
        """For the post-processors: each stream's count, raw forecasts and the crowd's medians."""
        self._sandboxes: list[Sandbox] = []

        def sandbox_for(settings: MemberSettings | StepSettings) -> Sandbox:
            self._sandboxes.append(Sandbox(settings, worker_factory, now, events.fault))
            return self._sandboxes[-1]

        # A plugin's fits have a worker of their own, so that its forecasts do not queue behind them.
        self._forecasters = {at: sandbox_for(each) for at, each in enumerate(assignment.use) if each.traits.isolated}
        self._fitters = [sandbox_for(each) if each.traits.isolated else None for each in assignment.use]
        self._pooled = {
            at: SharedFit(each.traits.refit_every) for at, each in enumerate(assignment.use) if each.traits.pooled
        }
        self.post_processors = PostProcessorChain(assignment.post, sandbox_for, events.fault, events.add)
        self._scorer: UncertaintyScorer | None = None
        self._scorer_fit = SharedFit(0)
        if assignment.confidence:
            from crawler.forecasting import uncertainty

            self._scorer = uncertainty.UncertaintyScorer(assignment.confidence, seed)
            self._scorer_fit = SharedFit(assignment.confidence.refit_every if self._scorer.learned else 0)

    def join(self, pipeline: Pipeline) -> None:
        """Add a stream, or replace its pipeline."""
        series = pipeline.series
        if self.pipelines.get(series.name) is not pipeline:
            self.leave(series.name)
            self.pipelines[series.name], self._series[series.name] = pipeline, series
            series.group = self._series

    def leave(self, name: str) -> None:
        for table in (self.pipelines, self._series, self._counted, self._latest):
            table.pop(name, None)
        if self._scorer:
            self._scorer.forget(name)

    def close(self) -> None:
        for sandbox in self._sandboxes:
            sandbox.close()

    def fits(self, pipelines: Sequence[Pipeline]) -> Iterator[Fit]:
        """The fits that are due now that these streams have new points."""
        for pipeline in pipelines:
            series = pipeline.series
            self._points += min(series.count - self._counted.get(series.name, 0), len(series.values))
            self._counted[series.name] = series.count
            yield from own_fits(pipeline, self._fitters)
        newest = max(pipeline.history.last_time for pipeline in pipelines)
        # A fit that stops at the earliest of the newest points can serve all of those streams.
        anchor = min(
            (each for each in pipelines if newest - each.history.last_time <= (each.gap or 0) / 2),
            key=lambda each: each.history.last_time,
        )
        for at, shared in self._pooled.items():
            if shared.claim(self._points, len(self.pipelines)):
                member = anchor.members[at]
                yield self._shared_fit(shared, anchor, member.settings.name, member.fit_call, self._fitters[at])
        if self._scorer and self._scorer_fit.claim(self._points, len(self.pipelines)):
            yield self._shared_fit(self._scorer_fit, anchor, "confidence", self._scorer.fit_call, None)

    async def forecast(
        self, pipelines: Sequence[Pipeline], crowd: CrowdMedian | None = None
    ) -> dict[str, list[GroupForecast]]:
        """Each stream's forecasts; one that fails is left out."""
        for pipeline in pipelines if self._pooled else ():
            self._adopt_shared_fits(pipeline)
        if trips := [forecast_in_worker(own, _member_inputs(pipelines, at)) for at, own in self._forecasters.items()]:
            await asyncio.gather(*trips)
        results: dict[str, list[GroupForecast]] = {}
        counts: dict[Pipeline, int] = {}
        for done, pipeline in enumerate(pipelines, 1):
            try:
                results[pipeline.series.name] = [GroupForecast(each, each) for each in pipeline.forecast()]
                counts[pipeline] = pipeline.series.count
            except Exception as error:
                self._events.fault("stream_failed", pipeline.series.name, error)
            if done % FORECASTS_BETWEEN_YIELDS == 0:
                await asyncio.sleep(0)
        if counts and self.assignment.post:
            await self._post_process(counts, results, crowd)
        if counts and self._scorer:
            await self._score_uncertainty(self._scorer, list(counts), results)
        return results

    def _shared_fit(
        self,
        shared: SharedFit,
        anchor: Pipeline,
        name: str,
        call_for: Callable[[Series, Sequence[int]], Callable[[], Any] | None],
        sandbox: Sandbox | None,
    ) -> Fit:
        seen_until = np.inf

        def call() -> Callable[[], Any] | None:
            nonlocal seen_until
            seen_until = anchor.history.last_time
            sample = list(self.pipelines.values())[:: len(self.pipelines) // MAX_POOLED_STREAMS + 1]
            group = {each.series.name: each.series.alone() for each in sample}
            wanted = Counter(step for each in sample for step in each.steps)
            steps = wanted.most_common(max(MAX_POOLED_STEPS, len(anchor.steps)))
            return call_for(replace(anchor.series, group=group), sorted(step for step, _ in steps))

        return Fit(
            shared, anchor.series.name, name, call, lambda fit: shared.results.append((seen_until, fit)), sandbox
        )

    def _adopt_shared_fits(self, pipeline: Pipeline) -> None:
        for at, shared in self._pooled.items():
            member, result = pipeline.members[at], shared.known_at(pipeline.history.last_time)
            if result is not None and member.shared_fit is not result and not member.is_cooling_down:
                member.shared_fit = result
                member.adopt(pipeline.series, result[1])

    async def _post_process(
        self, counts: dict[Pipeline, int], results: dict[str, list[GroupForecast]], crowd: CrowdMedian | None
    ) -> None:
        """Adjust this batch's forecasts, in a cross-section with the other streams' that are still current."""
        for pipeline, count in counts.items():
            name = pipeline.series.name
            raw = [result.raw for result in results[name]]
            medians = [await crowd(name, each) if crowd and self.post_processors.uses_crowd else np.nan for each in raw]
            self._latest[name] = (count, raw, medians)
        now, targets = max(each.history.last_time for each in counts), next(iter(counts)).targets

        def is_current(each: Pipeline) -> bool:
            as_forecast = each.series.count == self._latest[each.series.name][0]
            return each in counts or (as_forecast and 0 <= now - each.history.last_time < 0.9 * (each.gap or 0))

        present = [
            (each, *self._latest[name][1:])
            for name, each in self.pipelines.items()
            if name in self._latest and each.targets == targets and is_current(each)
        ]
        streams = [each.series.alone() for each, _, _ in present]
        columns = newest_features(streams, self._recordings)
        for horizon in range(len(targets) if present else 0):
            section = CrossSection(
                streams,
                [raw[horizon].distribution for _, raw, _ in present],
                [raw[horizon].step for _, raw, _ in present],
                np.array([medians[horizon] for _, _, medians in present]),
                columns,
            )
            for (each, raw, _), adjusted in zip(present, await self.post_processors.apply(section), strict=True):
                if each in counts:
                    results[each.series.name][horizon].forecast = with_distribution(raw[horizon], adjusted, section)

    async def _score_uncertainty(
        self, scorer: "UncertaintyScorer", pipelines: list[Pipeline], results: dict[str, list[GroupForecast]]
    ) -> None:
        """Give each result its uncertainty scores, and mark those that sit out."""
        by_target: dict[int, list[GroupForecast]] = {}
        for done, pipeline in enumerate(pipelines, 1):
            _, fitted = self._scorer_fit.known_at(pipeline.history.last_time) or (None, None)
            for target, result in enumerate(results[pipeline.series.name]):
                result.uncertainty = scorer.scores(pipeline.series, result.forecast, fitted)
                by_target.setdefault(target, []).append(result)
            if done % FORECASTS_BETWEEN_YIELDS == 0:
                await asyncio.sleep(0)
        for target, scored in by_target.items():
            scores = [result.uncertainty[scorer.settings.score] for result in scored]
            for result, sits_out in zip(scored, scorer.least_certain(target, scores), strict=True):
                result.sits_out = sits_out


def _member_inputs(pipelines: Sequence[Pipeline], at: int) -> list[MemberInputs]:
    """The isolated member at this index in each pipeline, with its series and steps."""
    return [(cast(IsolatedMember, each.members[at]), each.series, each.steps_for(at)) for each in pipelines]
