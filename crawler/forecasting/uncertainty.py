"""Scores the uncertainty of a group's forecasts, and picks those to sit out."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from crawler.forecasting.registry import missing_extra
from crawler.forecasting.settings import Assignment, ConfidenceSettings, default_assignments
from crawler.game.forecast import Forecast
from strategies import Series
from strategies.calendars import LATENCY
from strategies.compiled import Floats
from strategies.confidence import CASE_LEVELS, SCORES, FittedScores, ForecastCases, fit_scores, relative_error
from strategies.learner import nearest_step, steps_to_fit
from strategies.windows import ages_of, newest_window

MAX_ERRORS = 8000
MAX_PENDING = 16
MAX_SCORES = 2000
MIN_TO_RANK = 10


def with_every_score(assignments: Sequence[Assignment]) -> tuple[Assignment, ...]:
    """The same assignments, each comparing every score whose extra is installed."""
    usable = {"compare": tuple(name for name, score in SCORES.items() if not missing_extra(score))}
    return tuple(
        Assignment(
            **{name: getattr(each, name) for name in Assignment.model_fields}
            | {"confidence": (each.confidence or ConfidenceSettings()).model_copy(update=usable)}
        )
        for each in (*assignments, *default_assignments())
    )


class UncertaintyScorer:
    """A group's uncertainty scores, with the past errors and scores that they are judged against."""

    def __init__(self, settings: ConfidenceSettings, seed: int) -> None:
        self.settings, self._seed = settings, seed
        names: dict[str, None] = dict.fromkeys((settings.score, *settings.compare))
        self._unlearned = {name: SCORES[name]() for name in names if not SCORES[name].learns}
        self.learned = [name for name in names if SCORES[name].learns]
        self._rng = np.random.default_rng(seed)
        self._pending: dict[str, list[tuple[float, int, Floats, float]]] = {}
        self._errors: defaultdict[int, deque[Floats]] = defaultdict(lambda: deque(maxlen=MAX_ERRORS))
        self._recent: defaultdict[int, Floats] = defaultdict(lambda: np.empty(0, complex))

    def fit_call(self, series: Series, steps: Sequence[int]) -> Callable[[], Any]:
        """The fit of the learned scores, ready to be sent to a worker."""
        pasts = {step: np.array(self._errors[step]) for step in steps_to_fit(steps)}
        return partial(fit_scores, self.learned, self.settings.lags, series, pasts, self._seed)

    def scores(self, series: Series, forecast: Forecast, fitted: dict[int, FittedScores] | None) -> dict[str, float]:
        """Each score of one forecast; NaN for a score that has not been fitted yet."""
        step = forecast.step
        fitted_step = nearest_step(fitted, step) if fitted else step
        case = ForecastCases(
            newest_window(series, ages_of(self.settings.lags, fitted_step)), forecast.scenarios(len(CASE_LEVELS))[None]
        )
        features = case.windows.features[0]
        found = {name: score(case, features, self._rng) for name, score in self._unlearned.items()}
        found |= dict.fromkeys(self.learned, np.nan)
        if fitted:
            scaler, learned = fitted[fitted_step]
            found |= {name: score(case, scaler(features), self._rng) for name, score in learned.items()}
        if "error_forest" in self.learned:
            self._record_errors(series, forecast.delay, step, case)
        return found

    def least_certain(self, target: int, scores: Sequence[float]) -> list[bool]:
        """Which of these new scores are in the share to sit out, among the target's recent ones."""
        # Complex numbers sort by their real part first, so the random imaginary part breaks ties.
        keys = np.array(scores) + 1j * self._rng.random(len(scores))
        known = np.isfinite(keys)
        recent = self._recent[target] = np.append(self._recent[target], keys[known])[-max(MAX_SCORES, len(keys)) :]
        if len(recent) < MIN_TO_RANK or not self.settings.sit_out:
            return [False] * len(keys)
        ranks = (np.sort(recent).searchsorted(keys) + 0.5) / len(recent)
        return (known & (ranks > 1 - self.settings.sit_out)).tolist()

    def forget(self, stream: str) -> None:
        self._pending.pop(stream, None)

    def _record_errors(self, series: Series, delay: int, step: int, case: ForecastCases) -> None:
        """Note this forecast, and the errors of those that have matured."""
        now, waiting = series.times[-1], []
        for entry in self._pending.get(series.name, ()):
            live_at, own_step, description, median = entry
            if live_at > now:
                waiting.append(entry)
            else:
                truth = series.values[series.times.searchsorted(live_at)]
                self._errors[own_step].append(np.append(description, relative_error(median, truth)))
        if sum(entry[1] == step for entry in waiting) < MAX_PENDING:
            waiting.append((now + LATENCY + delay, step, case.description[0], case.medians[0]))
        self._pending[series.name] = waiting
