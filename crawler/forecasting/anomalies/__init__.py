"""The detector of incidents: it judges each point against the stream's own habits.

A forecaster adapts to an outage within a few points, and cannot be run over weeks of past for each new stream. So the
detector keeps slow, robust references of its own, and learns from an incident only that it happened once.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from crawler.forecasting.anomalies.cycle import new_cycle
from crawler.forecasting.anomalies.incidents import INCIDENT, KINDS, Criteria, detect
from crawler.forecasting.anomalies.levels import LEVELS, MEDIUM
from crawler.forecasting.anomalies.signals import new_signals
from strategies.compiled import Floats
from strategies.state import State

__all__ = ["NORMAL", "Criteria", "Detector", "Verdict"]

STATE_VERSION = 1
"""Raise it when the records change in layout or meaning: the detector then starts from the recent points."""


class Verdict(NamedTuple):
    """What the detector makes of the newest point. All but the first two fields describe an open incident."""

    score: float = 0.0
    """The evidence of abnormality: an incident starts at 1."""
    was_accepted: bool = False
    """Whether the last incident ended by becoming the new normal."""
    kind: str = ""
    """high, low, erratic or frozen; empty outside an incident."""
    seconds: float = 0.0
    """For how long it has been abnormal."""
    expected: float = 0.0
    error: float = 0.0
    """The mean distance of a normal point from the expected."""
    frozen_seconds: float = 0.0

    def normal_quantiles(self, levels: Floats) -> Floats:
        """The quantiles of the newest point, had there been no incident."""
        return np.array([self.expected + self.error * np.sqrt(np.pi / 2) * NormalDist().inv_cdf(at) for at in levels])


NORMAL = Verdict()


class Detector:
    """One stream's detector. Its verdict is the same however the points were batched."""

    def __init__(self, criteria: Criteria) -> None:
        self.criteria = criteria
        self._records = new_signals(), np.zeros(1, LEVELS), new_cycle(), np.zeros(1, INCIDENT)

    def observe(self, times: Floats, local_times: Floats, values: Floats) -> None:
        detect(np.array(times), np.array(local_times), np.array(values), np.array(self.criteria), *self._records)

    @property
    def verdict(self) -> Verdict:
        _, (levels,), _, (incident,) = self._records
        score, was_accepted = float(incident["score"]), bool(incident["was_accepted"])
        if not incident["kind"]:
            return Verdict(score, was_accepted)
        error = min(levels["errors"][MEDIUM], levels["cycle_error"] if incident["follows_cycle"] else np.inf)
        numbers = incident["seconds"], incident["expected"], error, levels["time"] - levels["run_since"]
        return Verdict(score, was_accepted, KINDS[incident["kind"]], *map(float, numbers))

    def state(self) -> State:
        return {"version": STATE_VERSION, "records": [each.view(np.uint8) for each in self._records]}

    def restore(self, state: State | None, last_time: float) -> bool:
        """Resume from what `state` gave, unless it is outdated or was not made from the points up to `last_time`."""
        if state is None or state["version"] != STATE_VERSION:
            return False
        if [each.nbytes for each in state["records"]] != [each.nbytes for each in self._records]:
            return False
        records = tuple(
            saved.copy().view(own.dtype) for saved, own in zip(state["records"], self._records, strict=True)
        )
        if records[1]["time"] != last_time or not 0 <= records[3]["kind"] < len(KINDS) or not records[1]["gap"] > 0:
            return False
        self._records = records
        return True
