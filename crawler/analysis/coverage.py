"""How the error falls as the least certain forecasts are left out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from crawler.analysis.leads import Lead
from crawler.analysis.predictions import PredictionPairs, by_lead
from strategies.compiled import Floats
from strategies.confidence import SCORES, relative_error

COVERAGES = (0.1, 0.25, 0.5, 0.75, 0.9, 1.0)


def error_by_coverage(errors: Floats, scores: Floats, coverages: Sequence[float] = COVERAGES) -> list[float]:
    """The mean error of the most certain share, for each share. Equal scores share their errors."""
    _, tie, sizes = np.unique(scores, return_inverse=True, return_counts=True)
    kept = np.multiply(coverages, len(errors))
    totals = np.interp(kept, np.append(0, sizes.cumsum()), np.append(0, np.bincount(tie, errors).cumsum()))
    return (totals / kept).tolist()


def coverage_report(pairs: Sequence[PredictionPairs], labels: Mapping[Lead, str]) -> list[dict[str, Any]]:
    """The error curve for each lead and uncertainty score, over the forecasts that have every score."""
    report = []
    for lead, scored in by_lead([each for each in pairs if SCORES.keys() & each.columns.keys()]):
        names = [name for name in SCORES if all(name in each.columns for each in scored)]
        errors = np.concatenate([relative_error(each.columns["median"], each.truths) for each in scored])
        scores = np.array([np.concatenate([each.columns[name] for each in scored]) for name in names])
        known = np.isfinite(scores).all(0)
        for name, own in zip(names if known.any() else (), scores, strict=False):
            curve = dict(zip(map(str, COVERAGES), error_by_coverage(errors[known], own[known]), strict=True))
            row = {"label": labels[lead], "score": name, "forecasts": int(known.sum()), "relative_error": curve}
            report.append(lead.fields | row)
    return report
