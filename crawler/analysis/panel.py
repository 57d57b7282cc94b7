"""Scores for a group of streams that share their times: correlations by era, and autocorrelations."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from crawler.analysis import era_scores
from crawler.analysis.error_bars import standard_error
from crawler.analysis.leads import Lead
from crawler.analysis.predictions import PredictionPairs, by_lead
from crawler.files import Recording
from strategies.common_scale import Scale
from strategies.compiled import Floats, Integers
from strategies.exposure import uniform_ranks

MIN_ERA_SIZE = 8
LAGS = 20
RECENT = 12
SPREAD = (0.05, 0.25, 0.5, 0.75, 0.95)
PREDICTIONS = ("raw", "neutralised", "submitted", "random")


def panel_report(
    name: str, pairs: Sequence[PredictionPairs], labels: Mapping[Lead, str], rng: np.random.Generator
) -> dict[str, Any]:
    """The scores of one panel. An era is one time at which many of its series have a point."""
    recordings = list({each.recording.name: each.recording for each in pairs}.values())
    by_value = Scale.of([each.values for each in recordings]).is_shared
    columns = list(recordings[0].features)
    scored = [
        (lead, lead.fields | {"label": labels[lead]} | _scores(own, by_value, columns, rng))
        for lead, own in by_lead(pairs)
    ]
    return {
        "name": name,
        "series": len(recordings),
        "ranked": "values" if by_value else "changes",
        "features": columns or ["last value" if by_value else "last change", "momentum", "volatility"],
        "delays": [row for lead, row in scored if lead.kind == "delay"],
        "targets": [row for lead, row in scored if lead.kind != "delay"],
        "autocorrelations": _autocorrelations(recordings),
    }


def corr_differences(ours: Sequence[dict[str, Any]], others: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """For each panel and lead in both sets of reports, our mean CORR less the other's, over the eras in common."""
    own, other = (
        {(panel["name"], row["label"]): row for panel in panels for row in [*panel["delays"], *panel["targets"]]}
        for panels in (ours, others)
    )
    found = []
    for (name, label), row in own.items():
        theirs = {era["time"]: era["corr"]["submitted"] for era in other.get((name, label), {}).get("eras", ())}
        gains = np.array(
            [era["corr"]["submitted"] - theirs[era["time"]] for era in row["eras"] if era["time"] in theirs]
        )
        if len(gains):
            scores = {"difference": float(gains.mean()), "difference_error": standard_error(gains, row["newest_lag"])}
            found.append({"panel": name, "label": label, "eras": len(gains), **scores})
    return found


def _trailing_mean(values: Floats, window: int) -> Floats:
    return np.convolve(values, np.ones(window))[: len(values)] / np.minimum(np.arange(1, len(values) + 1), window)


def _rows(pairs: PredictionPairs, by_value: bool, columns: list[str]) -> Floats:
    """A row for each outcome: the era, the truth, the raw and submitted means, and the features that were known."""
    recording, origins, mean = pairs.recording, pairs.origins, pairs.columns["mean"]
    values, raw = recording.values, pairs.columns.get("raw", mean)
    moves = np.abs(np.diff(values, prepend=values[0]))
    last, usual = values[origins], _trailing_mean(moves, 5 * RECENT)[origins]
    anchor, unit = (0.0, 1.0) if by_value else (last, np.where(usual > 0, usual, np.inf))
    known = [recording.features[name][origins] for name in columns] or [
        (last if by_value else last - values[np.maximum(origins - 1, 0)]) / unit,
        (last - values[np.maximum(origins - RECENT, 0)]) / unit,
        _trailing_mean(moves, RECENT)[origins] / unit,
    ]
    outcomes = [(each - anchor) / unit for each in (pairs.truths, np.where(np.isnan(raw), mean, raw), mean)]
    return np.column_stack([recording.times[pairs.targets], *outcomes, *known])[_newest(pairs.targets)]


def _newest(targets: Integers) -> Integers:
    """The index of the last forecast for each point."""
    return len(targets) - 1 - np.unique(targets[::-1], return_index=True)[1]


def _eras(rows: Floats, by_value: bool, rank_features: bool, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    for era in np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1):
        if len(era) < MIN_ERA_SIZE:
            continue
        (times, truths, raw, submitted), features = era[:, :4].T, era[:, 4:]
        if rank_features:
            features = np.column_stack(list(map(uniform_ranks, features.T)))
        neutral = era_scores.feature_neutral(raw, features)
        named = dict(zip(PREDICTIONS, (raw, neutral, submitted, rng.random(len(era))), strict=True))
        yield {
            "time": times[0],
            **{name: era_scores.rank_correlation(each, truths) for name, each in named.items()},
            "corr": {name: era_scores.numerai_corr(each, truths, not by_value) for name, each in named.items()},
            "feature_exposure": {name: era_scores.feature_exposure(each, features) for name, each in named.items()},
        }


def _scores(
    pairs: Sequence[PredictionPairs], by_value: bool, columns: list[str], rng: np.random.Generator
) -> dict[str, Any]:
    eras = list(_eras(np.concatenate([_rows(each, by_value, columns) for each in pairs]), by_value, not columns, rng))
    lag = int(np.median(np.concatenate([each.targets - each.origins for each in pairs])))
    means: dict[str, float] = {}
    numerai = {}
    for name in PREDICTIONS if eras else ():
        spearman, corr = np.array([(era[name], era["corr"][name]) for era in eras]).T
        means |= {name: float(spearman.mean()), f"{name}_error": standard_error(spearman, lag)}
        numerai[name] = {
            "corr": float(corr.mean()),
            "corr_error": standard_error(corr, lag),
            "sharpe": era_scores.sharpe_ratio(corr),
            "max_drawdown": era_scores.max_drawdown(corr),
            "feature_exposure": float(np.mean([era["feature_exposure"][name] for era in eras])),
        }
    return {"newest_lag": lag, "rank_correlation": means, "numerai": numerai, "eras": eras}


def _autocorrelations(recordings: Sequence[Recording]) -> list[dict[str, Any]]:
    """Quantiles of the autocorrelation at each lag, over the series that are at least twice that long."""
    centred = [recording.values - recording.values.mean() for recording in recordings if np.ptp(recording.values) > 0]
    report = []
    for lag in range(1, LAGS + 1):
        if found := [each[lag:] @ each[:-lag] / (each @ each) for each in centred if len(each) >= 2 * lag]:
            quantiles = dict(zip(map(str, SPREAD), np.quantile(found, SPREAD).tolist(), strict=True))
            report.append({"lag": lag, "series": len(found), "quantiles": quantiles})
    return report
