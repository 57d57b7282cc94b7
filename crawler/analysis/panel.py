"""Scores for a group of streams that share their times: rank correlations by era, and autocorrelations."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crawler.analysis.predictions import PredictionPairs, by_delay
from crawler.analysis.scores import standard_error
from crawler.files import Recording
from strategies.compiled import Floats
from strategies.exposure import neutralized, uniform_ranks

MIN_ERA_SIZE = 8
LAGS = 20
RECENT = 12
SPREAD = (0.05, 0.25, 0.5, 0.75, 0.95)
PREDICTIONS = ("raw", "neutralised", "submitted", "random")


def panel_report(name: str, pairs: Sequence[PredictionPairs], rng: np.random.Generator) -> dict[str, Any]:
    """The scores of one panel. An era is one time at which many of its series have a point."""
    recordings = list({each.recording.name: each.recording for each in pairs}.values())
    levels = _share_a_scale(recordings)
    return {
        "name": name,
        "series": len(recordings),
        "ranked": "values" if levels else "changes",
        "delays": [_eras(delay, own, levels, rng) for delay, own in by_delay(pairs)],
        "autocorrelations": _autocorrelations(recordings),
    }


def rank_correlation(first: Floats, second: Floats) -> float:
    """Spearman's rank correlation, or 0 if either array is constant."""
    left, right = uniform_ranks(first) - 0.5, uniform_ranks(second) - 0.5
    size = np.linalg.norm(left) * np.linalg.norm(right)
    return float(left @ right / size) if size else 0.0


def _share_a_scale(recordings: Sequence[Recording]) -> bool:
    """Whether the series differ less from one another than each does over time, as targets do and prices do not."""
    values = [each.values for each in recordings]
    return bool(np.var([each.mean() for each in values]) < np.median([each.var() for each in values]) / 2)


def _trailing_mean(values: Floats, window: int) -> Floats:
    return np.convolve(values, np.ones(window))[: len(values)] / np.minimum(np.arange(1, len(values) + 1), window)


def _rows(pairs: PredictionPairs, levels: bool) -> Floats:
    """A row for each prediction: the era, the truth, the raw and submitted means, and the series' features."""
    values, origins, mean = pairs.recording.values, pairs.origins, pairs.columns["mean"]
    raw = pairs.columns.get("raw", mean)
    moves = np.abs(np.diff(values, prepend=values[0]))
    last, usual = values[origins], _trailing_mean(moves, 5 * RECENT)[origins]
    anchor, unit = (0.0, 1.0) if levels else (last, np.where(usual > 0, usual, np.inf))
    known = [
        last if levels else last - values[np.maximum(origins - 1, 0)],
        last - values[np.maximum(origins - RECENT, 0)],
        _trailing_mean(moves, RECENT)[origins],
    ]
    outcomes = [each - anchor for each in (pairs.truths, np.where(np.isnan(raw), mean, raw), mean)]
    return np.column_stack([pairs.recording.times[pairs.targets], *(each / unit for each in (*outcomes, *known))])


def _eras(delay: int, pairs: Sequence[PredictionPairs], levels: bool, rng: np.random.Generator) -> dict[str, Any]:
    rows = np.concatenate([_rows(each, levels) for each in pairs])
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    eras = []
    for era in np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1):
        if len(era) >= MIN_ERA_SIZE:
            times, truths, raw, submitted, *known = era.T
            # Rounding removes the floating-point residue of predictions which the features explain wholly.
            neutral = neutralized(uniform_ranks(raw), np.column_stack(list(map(uniform_ranks, known)))).round(9)
            candidates = zip(PREDICTIONS, (raw, neutral, submitted, rng.random(len(era))), strict=True)
            eras.append({"time": times[0], **{name: rank_correlation(each, truths) for name, each in candidates}})
    lag = int(np.median(np.concatenate([each.targets - each.origins for each in pairs])))
    means: dict[str, float] = {}
    for name in PREDICTIONS if eras else ():
        scores = np.array([era[name] for era in eras])
        means |= {name: float(scores.mean()), f"{name}_error": standard_error(scores, lag)}
    return {"delay": delay, "newest_lag": lag, "rank_correlation": means, "eras": eras}


def _autocorrelations(recordings: Sequence[Recording]) -> list[dict[str, Any]]:
    """Quantiles of the autocorrelation at each lag, over the series that are at least twice that long."""
    centred = [recording.values - recording.values.mean() for recording in recordings if np.ptp(recording.values) > 0]
    report = []
    for lag in range(1, LAGS + 1):
        if found := [each[lag:] @ each[:-lag] / (each @ each) for each in centred if len(each) >= 2 * lag]:
            quantiles = dict(zip(map(str, SPREAD), np.quantile(found, SPREAD).tolist(), strict=True))
            report.append({"lag": lag, "series": len(found), "quantiles": quantiles})
    return report
