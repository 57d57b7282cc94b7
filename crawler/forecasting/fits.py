"""Schedules the strategies' slow fits, and runs them in a worker."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from crawler.forecasting.member import FaultCallback, Member
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.sandbox import Sandbox, Unavailable, failure_reason
from crawler.runtime.workers import Workers
from strategies.loading import described

MAX_BATCH_SECONDS = 100.0


@dataclass(frozen=True)
class Fit:
    """A slow fit that is due, with the callback that receives its result."""

    owner: object
    """A newer fit for the same owner replaces one that is still waiting."""
    stream: str
    name: str
    call: Callable[[], Callable[[], Any] | None]
    """Builds the function for the worker to run, from the data as it is when the fit starts."""
    land: Callable[[Any], None]
    """A callback that receives the result."""
    sandbox: Sandbox | None = None
    """Where a plugin's fit runs."""


def own_fits(pipeline: Pipeline, sandboxes: Sequence[Sandbox | None] = ()) -> Iterator[Fit]:
    """The slow fits that are due for one stream alone. Quick ones are run at once.

    `sandboxes` has an item for each member, if any is isolated.
    """
    for index, member in enumerate(pipeline.members):
        if member.claim_fit(pipeline.series.count) and not member.fit_in_place(pipeline.series, pipeline.steps):
            yield _own_fit(member, pipeline, sandboxes[index] if sandboxes else None)


def _own_fit(member: Member, pipeline: Pipeline, sandbox: Sandbox | None) -> Fit:
    generation, series = member.generation, pipeline.series

    def land(fitted: Any) -> None:
        if member.generation == generation:
            member.adopt(series, fitted)

    return Fit(
        member, series.name, member.settings.name, lambda: member.fit_call(series, pipeline.steps), land, sandbox
    )


async def run_fits(fits: Sequence[Fit], workers: Workers, on_fault: FaultCallback) -> bool:
    """Run fits that share a worker. False means that the worker is still loading, and they should be retried."""
    batch = [(fit, call) for fit in fits if (call := fit.call())]
    if not batch:
        return True
    calls, sandbox = [call for _, call in batch], fits[0].sandbox
    try:
        if sandbox:
            results = await sandbox.run(_fit_all, calls, seconds=MAX_BATCH_SECONDS)
        else:
            results = await workers.run(MAX_BATCH_SECONDS, _fit_all, calls)
    except Unavailable:
        return not (sandbox and sandbox.is_loading)
    except Exception as error:
        results = [_Failure(failure_reason(error, MAX_BATCH_SECONDS))] * len(batch)
    for (fit, _), result in zip(batch, results, strict=True):
        if isinstance(result, _Failure):
            on_fault("fit_failed", fit.stream, f"{fit.name}: {result}")
        elif result is not None:
            fit.land(result)
    return True


class _Failure(str):
    """The reason that a fit failed."""


def _fit_all(calls: list[Callable[[], Any]]) -> list[Any]:
    results = []
    for call in calls:
        try:
            results.append(call())
        except MemoryError:
            raise
        except Exception as error:
            results.append(_Failure(described(error)))
    return results
