"""The paired test of whether one configuration forecasts better than another on the same points."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from crawler.analysis.cohorts import cohort_numbers
from crawler.analysis.error_bars import MIN_TERMS, SamplingError, sampling_error
from crawler.analysis.leads import Lead
from crawler.analysis.scores import Outcomes
from crawler.files import Recording
from strategies.compiled import Floats

LEVEL = 0.05
"""The most often that two equally good configurations are called different."""
INTERVAL_LEVEL = 0.015
"""How often each interval should miss. There are two, and the rest of LEVEL allows for their approximations."""
MIN_POINTS = 40
"""With fewer, the rare large errors that decide a mean may all be absent."""

BETTER, WORSE, MIXED, UNCLEAR = "better", "worse", "mixed", "no clear difference"
IDENTICAL, TOO_FEW, CRASHED = "identical", "too few points", "crashed"


class PairedScores(NamedTuple):
    """Two configurations' scores for the same forecasts, of one stream at one lead."""

    stream: str
    lead: Lead
    lag: int
    made_at: Floats
    met_at: Floats
    """The time of the newest point that each forecast knew, and of its outcome."""
    crps: Floats
    other_crps: Floats
    extra_pay: Floats
    """Our winnings less the other's."""
    is_paid: bool = True
    """Whether either won or lost anything, which takes one of the game's delays and a rival."""

    def where(self, kept: np.ndarray) -> "PairedScores":
        arrays: dict[str, Any] = {
            name: each[kept] for name, each in self._asdict().items() if isinstance(each, np.ndarray)
        }
        return self._replace(**arrays)


_Member = tuple[PairedScores, Floats, float]
"""A pair, its terms in a sum, and the relative weight of one of them."""


def paired(
    ours: Mapping[tuple[str, Lead], Outcomes],
    others: Mapping[tuple[str, Lead], Outcomes],
    recordings: Mapping[str, Recording],
) -> list[PairedScores]:
    """The scores of the forecasts that both made after the same row, and that met the same point."""
    pairs = []
    for stream, lead in sorted(ours.keys() & others.keys()):
        own, other, times = ours[stream, lead], others[stream, lead], recordings[stream].times
        own_keys, other_keys = (each.origins * len(times) + each.rows for each in (own, other))
        _, left, right = np.intersect1d(own_keys, other_keys, assume_unique=True, return_indices=True)
        pay = np.zeros(len(left)) if own.pay is None or other.pay is None else own.pay[left] - other.pay[right]
        when = times[own.origins[left]], times[own.rows[left]]
        is_paid = any(each.pay is not None and each.pay.any() for each in (own, other))
        pairs.append(PairedScores(stream, lead, own.lag, *when, own.crps[left], other.crps[right], pay, is_paid))
    return pairs


def compare(pairs: Sequence[PairedScores]) -> dict[str, Any]:
    """The differences in CRPS and in winnings over all the pairs, and the verdict."""
    pairs = [each for each in pairs if len(each.crps)]
    crps = _crps_difference(pairs)
    paid = [each for each in pairs if each.is_paid]
    winnings = _winnings_difference(paid) if paid else None
    found = [crps["verdict"], winnings["verdict"] if winnings else IDENTICAL]
    verdict = next(each for each in (BETTER, WORSE, TOO_FEW, UNCLEAR, IDENTICAL) if each in found)
    return {
        "verdict": MIXED if BETTER in found and WORSE in found else verdict,
        "scored": sum(len(each.crps) for each in pairs),
        "crps": crps,
        "winnings": winnings,
    }


def breakdown(pairs: Iterable[PairedScores], key: Callable[[PairedScores], Any]) -> list[tuple[Any, dict[str, Any]]]:
    """The differences within each group of pairs. They have no verdicts: of many, some would be wrong by chance."""
    groups: dict[Any, list[PairedScores]] = {}
    for each in pairs:
        groups.setdefault(key(each), []).append(each)
    return [(name, without_verdicts(compare(own))) for name, own in sorted(groups.items())]


def without_verdicts(compared: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in compared.items() if key != "verdict"}
    return {key: without_verdicts(value) if isinstance(value, dict) else value for key, value in kept.items()}


def _crps_difference(pairs: Sequence[PairedScores]) -> dict[str, Any]:
    """Our CRPS over the other's, less 1. Each stream and lead counts equally, in units of the two's mean CRPS."""
    terms = [(each.crps - each.other_crps) * 2 / ((each.crps + each.other_crps).sum() or 1) for each in pairs]
    weights = [1 / len(each.crps) for each in pairs]
    total, error = _total(pairs, [each / len(pairs) for each in terms], weights)
    ours, other = (max(1 + sign * total / 2, 1e-12) for sign in (1, -1))
    log_ratio = math.log(ours / other)
    # The difference's error is scaled, since one huge loss on both sides would seem to pin the ratio itself down. As
    # one loss comes to dominate, the scale moves to the logarithmic mean, at which the test is that of the difference.
    larger, log_mean = max(ours, other), (ours - other) / log_ratio if log_ratio else 1.0
    error = error._replace(size=error.size / (larger + abs(error.skewness) * (log_mean - larger)))
    with np.errstate(over="ignore"):
        low, high = np.expm1(error.interval(log_ratio, INTERVAL_LEVEL)).tolist()
    return {
        "verdict": _verdict(terms, -high, -low),
        "difference": ours / other - 1,
        "difference_error": error.size * ours / other,
        "low": low,
        "high": high,
    }


def _winnings_difference(pairs: Sequence[PairedScores]) -> dict[str, Any]:
    terms = [each.extra_pay for each in pairs]
    total, error = _total(pairs, terms, [1.0] * len(pairs))
    low, high = error.interval(total, INTERVAL_LEVEL)
    verdict = _verdict(terms, low, high)
    return {"verdict": verdict, "difference": total, "difference_error": error.size, "low": low, "high": high}


def _verdict(terms: Sequence[Floats], least_gain: float, most_gain: float) -> str:
    if terms and not any(each.any() for each in terms):
        return IDENTICAL
    if np.isnan(least_gain):
        return TOO_FEW
    return BETTER if least_gain > 0 else WORSE if most_gain < 0 else UNCLEAR


def _total(pairs: Sequence[PairedScores], terms: list[Floats], weights: list[float]) -> tuple[float, SamplingError]:
    """The sum of all the terms, and its error. `weights` holds the relative weight of one term of each pair.

    Cohorts are taken to be independent. One that is too short to show its error counts as a single observation.
    """
    spans = _spans(pairs)
    numbers = dict(zip(spans, cohort_numbers(list(spans.values())).tolist(), strict=True))
    cohorts: dict[int, list[_Member]] = {}
    for member in zip(pairs, terms, weights, strict=True):
        cohorts.setdefault(numbers[member[0].stream], []).append(member)
    parts = list(map(_cohort_total, cohorts.values()))
    total = sum(own for own, _ in parts) if parts else np.nan
    if len(parts) < MIN_TERMS and all(np.isnan(error.size) for _, error in parts):
        return total, SamplingError(np.nan)
    errors = [SamplingError(abs(own), 1) if np.isnan(error.size) else error for own, error in parts]
    return total, SamplingError.of_sum(errors)


def _spans(pairs: Sequence[PairedScores]) -> dict[str, tuple[float, float]]:
    """The first and the last time of each stream."""
    spans: dict[str, tuple[float, float]] = {}
    for each in pairs:
        first, last = spans.get(each.stream, (np.inf, -np.inf))
        spans[each.stream] = min(first, each.made_at.min()), max(last, each.met_at.max())
    return spans


def _cohort_total(members: list[_Member]) -> tuple[float, SamplingError]:
    """Where streams cover different times, steady differences between them look like drift in their pooled terms.

    So the error is held to the most that it can be: the sum of the errors of the streams of each span.
    """
    total, pooled = _pooled_total(members)
    spans = _spans([each for each, _, _ in members])
    by_span: dict[tuple[float, float], list[_Member]] = {}
    for member in members:
        by_span.setdefault(spans[member[0].stream], []).append(member)
    if len(by_span) == 1:
        return total, pooled
    bound = SamplingError.of_lockstep([_pooled_total(own)[1] for own in by_span.values()])
    return total, bound if bound.size < pooled.size else pooled


def _pooled_total(members: list[_Member]) -> tuple[float, SamplingError]:
    """The terms of all streams and leads are summed by the time of their outcomes, since those move together."""
    pairs, terms, weights = zip(*members, strict=True)
    weights = np.divide(weights, np.dot(weights, [len(each) for each in terms])).tolist()
    times, slots = np.unique(np.concatenate([each.met_at for each in pairs]), return_inverse=True)
    sums = np.bincount(slots, np.concatenate(terms))
    shares = np.bincount(slots, np.repeat(weights, [len(each) for each in terms]))
    total, positions = float(sums.sum()), shares.cumsum()
    points: dict[str, int] = {}
    overlap = 0.0
    for each, weight in zip(pairs, weights, strict=True):
        points[each.stream] = max(points.get(each.stream, 0), len(each.crps))
        first, last = times.searchsorted([each.met_at.min(), each.met_at.max()])
        overlap += weight * each.lag * (positions[last] - positions[first] + shares[first])
    if sum(points.values()) < MIN_POINTS:
        return total, SamplingError(np.nan)
    return total, sampling_error(sums - total * shares, positions, overlap)


def summary(compared: Mapping[str, Any], name: str, other: str) -> str:
    """The verdict in plain words."""
    verdict, crps, winnings = compared["verdict"], compared["crps"], compared["winnings"]
    if verdict == CRASHED:
        return "No verdict: a strategy crashed, so these are the scores of whatever stood in for it."
    if verdict == IDENTICAL:
        return f"No difference: {name} and {other} score the same on every point."
    if verdict == TOO_FEW:
        return f"No verdict: too few points. It takes {MIN_POINTS}, and at least four times as many as the steps ahead."
    opening = {
        BETTER: f"{name} is better than {other}.",
        WORSE: f"{name} is worse than {other}.",
        MIXED: f"{name} is better than {other} by one measure, and worse by the other.",
        UNCLEAR: f"No clear difference between {name} and {other}.",
    }[verdict]
    parts = [_in_words("CRPS", crps, "+.2%"), *([_in_words("Winnings", winnings, "+,.1f")] if winnings else ())]
    return "\n".join([opening, *parts, f"Equally good ones are called different at most {LEVEL:.0%} of the time."])


def _in_words(measure: str, found: Mapping[str, Any], style: str) -> str:
    if found["verdict"] in (IDENTICAL, TOO_FEW):
        return f"{measure}: {found['verdict']}."
    difference, low, high = (format(found[key], style) for key in ("difference", "low", "high"))
    word = "within chance" if found["verdict"] == UNCLEAR else found["verdict"]
    return f"{measure}: {difference} ({low} to {high}), {word}."
