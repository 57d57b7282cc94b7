"""Plays recorded streams on all cores, and sums up."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from crawler.analysis.coverage import coverage_report
from crawler.analysis.history import merged
from crawler.analysis.match import MatchResult, play_match
from crawler.analysis.panel import panel_report
from crawler.analysis.recorder import Detail
from crawler.analysis.scorekeeper import HorizonResult
from crawler.analysis.scores import INTERVALS
from crawler.analysis.tracer import sample
from crawler.errors import InputError
from crawler.exchange.feeds.replay import Track, tracks_of
from crawler.exchange.interface import Listing
from crawler.exchange.settings import ExchangeSettings
from crawler.files import Recording
from crawler.play.context import Plan
from crawler.play.discovery import objection
from crawler.runtime.settings import matches

ROWS_WORTH_A_PROCESS = 3000
MOMENTS_IN_ALL, MAX_MOMENTS, MIN_MOMENTS = 20_000, 200, 10


def backtest(
    recordings: Sequence[Recording],
    plan: Plan,
    settings: ExchangeSettings,
    *,
    together: bool = False,
    scenarios_out: Path | None = None,
    trace: tuple[str, ...] | None = None,
    jobs: int = -1,
    advance: Callable[[int], None] = lambda rows: None,
) -> dict[str, Any]:
    """Each file is a group with a bankroll of its own, unless `together`. `advance` is told of rows played.

    With `trace`, patterns for the streams to draw first, the result also has a `history` for the report.
    """
    groups: dict[object, list[Track]] = {}
    files: dict[str, Path] = {}
    all_tracks = tracks_of(recordings)
    for recording, track in zip(recordings, all_tracks, strict=True):
        groups.setdefault(together or recording.group or (track.name,), []).append(track)
        if scenarios_out is not None:
            files[track.name] = _scenario_file(scenarios_out, recording, track)
    ordered = sorted(groups.values(), key=_rows, reverse=True)
    panel_of = {track.name: each.group for each, track in zip(recordings, all_tracks, strict=True) if each.group}
    wanted = [track.name for track in all_tracks if not objection(track.name, Listing(1.0), plan.streams)]
    traced = set(sample(wanted, lambda name: matches(name, trace or ())))
    moments = min(max(MOMENTS_IN_ALL // len(ordered), MIN_MOMENTS), MAX_MOMENTS)
    tasks = [
        (
            tracks,
            plan,
            settings,
            {t.name: files[t.name] for t in tracks if files},
            any(t.name in panel_of for t in tracks),
            None
            if trace is None
            else Detail([t.name for t in tracks if t.name in traced], moments, tracks is ordered[0]),
        )
        for tracks in ordered
    ]
    if sum(map(_rows, ordered[1:])) < ROWS_WORTH_A_PROCESS or effective_n_jobs(jobs) == 1:
        results = [play_match(*task, on_row=lambda: advance(1)) for task in tasks]
    else:
        results = []
        played = Parallel(jobs, return_as="generator")(delayed(play_match)(*task) for task in tasks)
        for tracks, result in zip(ordered, played, strict=True):
            results.append(result)
            advance(_rows(tracks))
    pairs = [each for result in results for each in result.predictions]
    rng = np.random.default_rng(plan.seed)
    histories = [result.history for result in results if result.history]
    return _summary(settings, results) | {
        "panels": [
            panel_report(name, own, rng)
            for name in sorted(set(panel_of.values()))
            if (own := [each for each in pairs if panel_of.get(each.track.name) == name])
        ],
        "confidence": coverage_report(pairs),
        "post_processors": _timings(results),
        **({"history": merged(histories)} if histories else {}),
    }


def _timings(results: list[MatchResult]) -> list[dict[str, Any]]:
    calls: Counter[str] = sum((result.post_calls for result in results), Counter())
    spent: Counter[str] = sum((result.post_microseconds for result in results), Counter())
    return [{"step": step, "calls": count, "mean_ms": spent[step] / count / 1e3} for step, count in calls.items()]


def _rows(tracks: list[Track]) -> int:
    return sum(len(track.times) for track in tracks)


def _scenario_file(folder: Path, recording: Recording, track: Track) -> Path:
    """Named like the file that the stream came from; a panel's ids are not trusted as file names."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    plain = recording.group is None and "/" not in recording.name
    return folder / f"{recording.name if plain else track.name.removesuffix('.json')}.npz"


def _summary(settings: ExchangeSettings, results: list[MatchResult]) -> dict[str, Any]:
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
