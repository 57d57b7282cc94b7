"""Pools the results of a backtest's runs into what `crawler backtest --json` prints."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from crawler.analysis.backtest_run import RunResult
from crawler.analysis.coverage import coverage_report
from crawler.analysis.leads import Lead, Spacing, lead_labels
from crawler.analysis.panel import panel_report
from crawler.analysis.predictions import PredictionPairs
from crawler.analysis.scores import INTERVALS
from crawler.errors import InputError
from crawler.game.names import stem_of

CRASHES = ("strategy_failed", "plugin_failed", "fit_failed", "post_processor_failed", "stream_failed")
"""The events after which the scores are not those of the configured strategies."""


class Summary:
    """The pooled results of one configuration's runs. `names` holds each stream's name in its file."""

    def __init__(self, results: Sequence[RunResult], names: Mapping[str, str]) -> None:
        self._results, self._names = results, names
        self._pairs = [each for result in results for each in result.predictions]
        lags: dict[Lead, list[int]] = {}
        for result in results:
            for (_, lead), lag in result.lags.items():
                lags.setdefault(lead, []).extend([lag] if lag else ())
            for horizon in result.horizons:
                lags.setdefault(Lead("delay", horizon.delay), [])
        if not lags:
            raise InputError("No stream was played: the configuration's `streams` section rules them all out.")
        self._lags = {lead: round(np.median(own or 0)) for lead, own in lags.items()}
        self.labels = lead_labels(self._lags, Spacing.shared([each for result in results for each in result.spacings]))
        self._next_point_only = all(set(own) == {1} for lead, own in lags.items() if lead.kind == "delay")

    def series(self, stream: str) -> str:
        return self._names.get(stream) or stem_of(stream)

    def panels(self, seed: int) -> list[dict[str, Any]]:
        panels: dict[str, list[PredictionPairs]] = {}
        for each in self._pairs:
            if each.recording.group:
                panels.setdefault(each.recording.group, []).append(each)
        rng = np.random.default_rng(seed)
        return [panel_report(name, own, self.labels, rng) for name, own in sorted(panels.items())]

    def document(self, rules: str, seed: int) -> dict[str, Any]:
        results = self._results
        played = sorted((each for result in results for each in result.horizons), key=lambda h: (h.stream, h.delay))
        horizons: list[dict[str, Any]] = [
            dataclasses.asdict(each) | {"series": self.series(each.stream)} for each in played
        ]
        targets = sorted(item for result in results for item in result.targets.items())
        by_lead: dict[Lead, list[dict[str, Any]]] = {lead: [] for lead in self.labels}
        for row in horizons:
            by_lead[Lead("delay", row["delay"])].append(row)
        for (stream, lead), row in targets:
            by_lead[lead].append({"stream": stream, "series": self.series(stream), **row})
        pooled = {lead: lead.fields | {"label": self.labels[lead]} | _accuracy(own) for lead, own in by_lead.items()}
        balances: dict[str, float] = {}
        for result in results:
            for name, balance in result.balances.items():
                balances[name] = balances.get(name, 0.0) + balance
        return {
            "rules": rules,
            "streams": len({row["stream"] for own in by_lead.values() for row in own}),
            "balances": dict(sorted(balances.items(), key=lambda item: -item[1])),
            "delays": [pooled[lead] | _game(own) for lead, own in by_lead.items() if lead.kind == "delay"],
            "delays_meet_next_point": bool(horizons) and self._next_point_only,
            "horizons": horizons,
            "targets": [pooled[lead] | {"streams": own} for lead, own in by_lead.items() if lead.kind != "delay"],
            "faults": faults(results),
            "panels": self.panels(seed),
            "confidence": coverage_report(self._pairs, self.labels),
            "post_processors": _timings(results),
        }


def faults(results: Sequence[RunResult]) -> list[dict[str, Any]]:
    counts: Counter[tuple[str, str]] = sum((result.faults for result in results), Counter())
    return [{"event": event, "reason": reason, "count": count} for (event, reason), count in counts.items()]


def crashes(results: Sequence[RunResult]) -> list[dict[str, Any]]:
    return [fault for fault in faults(results) if fault["event"] in CRASHES]


def _timings(results: Sequence[RunResult]) -> list[dict[str, Any]]:
    calls: Counter[str] = sum((result.post_calls for result in results), Counter())
    spent: Counter[str] = sum((result.post_microseconds for result in results), Counter())
    return [{"step": step, "calls": count, "mean_ms": spent[step] / count / 1e3} for step, count in calls.items()]


def _accuracy(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """The accuracy of several streams at one lead, combined."""
    scored = [row for row in rows if row["scored"]]
    counts = [row["scored"] for row in scored]
    ratios = [row["crps"] / row["naive_error"] for row in scored if row["naive_error"] and row["crps"]]
    return {
        "scored": sum(counts),
        "crps_over_naive": float(np.exp(np.log(ratios).mean())) if ratios else np.nan,
        "coverage": {
            width: float(np.average([row["coverage"][width] for row in scored], weights=counts)) if scored else np.nan
            for width in INTERVALS
        },
    }


def _game(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """The pay and the weights of several streams at one delay, combined."""
    errors = np.array([row["winnings_error"] for row in rows if row["scored"]])
    weights: dict[str, float] = {}
    for row in rows:
        for name, weight in row["weights"].items():
            weights[name] = weights.get(name, 0.0) + weight / len(rows)
    return {
        "settlements": sum(row["settlements"] for row in rows),
        "winnings": sum(row["winnings"] for row in rows),
        "winnings_error": float(np.sqrt(np.nansum(errors**2))) if np.isfinite(errors).any() else np.nan,
        "weights": weights,
    }
