"""The backtest: plays groups of recorded streams in parallel, and pools their results."""

import asyncio
import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from crawler.analysis.backtest_run import RunResult, play_group
from crawler.analysis.coverage import coverage_report
from crawler.analysis.panel import panel_report
from crawler.analysis.recorder import ReportOptions
from crawler.analysis.report_data import merged
from crawler.analysis.scorer import HorizonResult
from crawler.analysis.scores import INTERVALS
from crawler.analysis.traces import sample
from crawler.errors import InputError
from crawler.exchange.feeds.replay import with_stream_names
from crawler.exchange.interface import Listing
from crawler.exchange.settings import ExchangeSettings
from crawler.files import Recording
from crawler.play.context import Plan
from crawler.play.discovery import ignore_reason
from crawler.play.regions import localised
from crawler.runtime.settings import matches

MIN_ROWS_FOR_PARALLEL = 3000
TOTAL_SAMPLES, MAX_SAMPLES, MIN_SAMPLES = 20_000, 200, 10


def backtest(
    recordings: Sequence[Recording],
    plan: Plan,
    settings: ExchangeSettings,
    *,
    together: bool = False,
    scenarios_out: Path | None = None,
    trace: tuple[str, ...] | None = None,
    jobs: int = -1,
    on_progress: Callable[[int], None] = lambda rows: None,
) -> dict[str, Any]:
    """Play the recordings, and return what `crawler backtest --json` prints.

    Each file is a group with a bankroll of its own, unless `together`. `on_progress` receives the number of rows just
    played. With `trace`, patterns for the streams to draw first, the result also has `report_data`.
    """
    groups: dict[object, list[Recording]] = {}
    files: dict[str, Path] = {}
    streams = [localised(each, plan.data) for each in with_stream_names(recordings)]
    for recording, stream in zip(recordings, streams, strict=True):
        groups.setdefault(together or stream.group or (stream.name,), []).append(stream)
        if scenarios_out is not None:
            files[stream.name] = _scenario_file(scenarios_out, recording, stream.name)
    ordered = sorted(groups.values(), key=_rows, reverse=True)
    wanted = [each.name for each in streams if not ignore_reason(each.name, Listing(1.0), plan.streams)]
    traced = set(sample(wanted, lambda name: matches(name, trace or ())))
    samples = min(max(TOTAL_SAMPLES // len(ordered), MIN_SAMPLES), MAX_SAMPLES)
    tasks = []
    for group in ordered:
        names = [each.name for each in group]
        options = ReportOptions([name for name in names if name in traced], samples, group is ordered[0])
        own_files = {name: files[name] for name in names if files}
        tasks.append((group, plan, settings, own_files, None if trace is None else options))
    if sum(map(_rows, ordered[1:])) < MIN_ROWS_FOR_PARALLEL or effective_n_jobs(jobs) == 1:
        results = _outside_event_loop(lambda: [play_group(*task, on_row=lambda: on_progress(1)) for task in tasks])
    else:
        results = []
        played = Parallel(jobs, return_as="generator")(delayed(play_group)(*task) for task in tasks)
        for group, result in zip(ordered, played, strict=True):
            results.append(result)
            on_progress(_rows(group))
    pairs = [each for result in results for each in result.predictions]
    rng = np.random.default_rng(plan.seed)
    report_parts = [result.report_data for result in results if result.report_data]
    return _summary(settings, results) | {
        "panels": [
            panel_report(name, own, rng)
            for name in sorted({each.group for each in streams if each.group})
            if (own := [each for each in pairs if each.recording.group == name])
        ],
        "confidence": coverage_report(pairs),
        "post_processors": _timings(results),
        **({"report_data": merged(report_parts)} if report_parts else {}),
    }


def _outside_event_loop(play: Callable[[], list[RunResult]]) -> list[RunResult]:
    """Call `play`, in another thread if this one is running an event loop, as a notebook's is."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(play).result()
    return play()


def _timings(results: list[RunResult]) -> list[dict[str, Any]]:
    calls: Counter[str] = sum((result.post_calls for result in results), Counter())
    spent: Counter[str] = sum((result.post_microseconds for result in results), Counter())
    return [{"step": step, "calls": count, "mean_ms": spent[step] / count / 1e3} for step, count in calls.items()]


def _rows(recordings: list[Recording]) -> int:
    return sum(len(recording.times) for recording in recordings)


def _scenario_file(folder: Path, recording: Recording, stream: str) -> Path:
    """The path for a stream's scenarios, named after its file. A panel's ids are sanitized first."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    plain = recording.group is None and "/" not in recording.name
    return folder / f"{recording.name if plain else stream.removesuffix('.json')}.npz"


def _summary(settings: ExchangeSettings, results: list[RunResult]) -> dict[str, Any]:
    horizons = sorted((each for result in results for each in result.horizons), key=lambda h: (h.stream, h.delay))
    if not horizons:
        raise InputError("No stream was played: the configuration's `streams` section rules them all out.")
    balances: dict[str, float] = {}
    for result in results:
        for name, balance in result.balances.items():
            balances[name] = balances.get(name, 0.0) + balance
    faults: Counter[tuple[str, str]] = sum((result.faults for result in results), Counter())
    delays = sorted({horizon.delay for horizon in horizons})
    return {
        "rules": settings.rules,
        "streams": len({horizon.stream for horizon in horizons}),
        "balances": dict(sorted(balances.items(), key=lambda item: -item[1])),
        "delays": [{"delay": delay, **_pooled([h for h in horizons if h.delay == delay])} for delay in delays],
        "horizons": [dataclasses.asdict(horizon) for horizon in horizons],
        "faults": [{"event": event, "reason": reason, "count": count} for (event, reason), count in faults.items()],
    }


def _pooled(horizons: list[HorizonResult]) -> dict[str, Any]:
    """The scores of several horizons of one delay, combined."""
    scored = [horizon for horizon in horizons if horizon.scored]
    counts = [horizon.scored for horizon in scored]
    ratios = [horizon.crps / horizon.naive_error for horizon in scored if horizon.naive_error and horizon.crps]
    errors = np.array([horizon.winnings_error for horizon in scored])
    weights: dict[str, float] = {}
    for horizon in horizons:
        for name, weight in horizon.weights.items():
            weights[name] = weights.get(name, 0.0) + weight / len(horizons)
    return {
        "scored": sum(counts),
        "crps_over_naive": float(np.exp(np.log(ratios).mean())) if ratios else np.nan,
        "coverage": {
            width: float(np.average([h.coverage[width] for h in scored], weights=counts)) if scored else np.nan
            for width in INTERVALS
        },
        "settlements": sum(horizon.settlements for horizon in horizons),
        "winnings": sum(horizon.winnings for horizon in horizons),
        "winnings_error": float(np.sqrt(np.nansum(errors**2))) if np.isfinite(errors).any() else np.nan,
        "weights": weights,
    }
