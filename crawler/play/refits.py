"""Runs the strategies' slow fits in a worker, so that they never delay a submission."""

import math
from collections.abc import Sequence
from typing import Any

from crawler.forecasting.member import Member
from crawler.forecasting.pipeline import Pipeline
from crawler.runtime.digest import Digest
from crawler.runtime.jobs import Job
from crawler.runtime.workers import Workers
from strategies import Series, Strategy

BATCH = 8
SECONDS_FOR_A_BATCH = 100.0


class Refits:
    def __init__(self, workers: Workers, digest: Digest) -> None:
        self._workers, self._digest = workers, digest
        self._waiting: dict[Member, Pipeline] = {}

    def job(self) -> Job:
        return Job("refit", self._fit_some, 0.5, due=lambda: -math.inf if self._waiting else math.inf)

    def consider(self, pipeline: Pipeline) -> None:
        for member in pipeline.members:
            if member.claim_fit(pipeline.series.count):
                self._waiting[member] = pipeline

    async def _fit_some(self) -> None:
        batch: list[tuple[Member, Strategy, Pipeline]] = []
        while self._waiting and len(batch) < BATCH:
            member = next(iter(self._waiting))
            pipeline = self._waiting.pop(member)
            if member.strategy is not None:
                batch.append((member, member.strategy, pipeline))
        if not batch:
            return
        requests = [(strategy, pipeline.series, pipeline.steps) for _, strategy, pipeline in batch]
        try:
            results = await self._workers.run(SECONDS_FOR_A_BATCH, _fit_all, requests)
        except Exception as error:
            results = [_Failure(repr(error))] * len(batch)
        for (member, strategy, pipeline), result in zip(batch, results, strict=True):
            if isinstance(result, _Failure):
                self._digest.fault("fit_failed", pipeline.series.name, f"{member.settings.name}: {result}")
            elif member.strategy is strategy:
                try:
                    strategy.adopt(result)
                except Exception as error:
                    member.fail(pipeline.series, error)


class _Failure(str):
    """Why a fit gave nothing."""


def _fit_all(requests: list[tuple[Strategy, Series, Sequence[int]]]) -> list[Any]:
    results = []
    for strategy, series, steps in requests:
        try:
            results.append(strategy.fit(series, steps))
        except Exception as error:
            results.append(_Failure(repr(error)))
    return results
