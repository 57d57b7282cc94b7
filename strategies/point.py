"""Turns a point forecast into a distribution, from the errors that it has made."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from strategies.compiled import Floats, Integers, kernel
from strategies.contract import Series, Strategy
from strategies.distribution import LEVELS, Distribution, Quantiles
from strategies.far import POINTS_PER_STEP, stretched_changes, wide_quantiles
from strategies.numerics import ascending, sorted_quantiles
from strategies.state import State, read_array, read_int, require

ERRORS = 96
PENDING = 24
MIN_REPLAYED = 8
STEP_COUNTS_KEPT = 6
"""Records that are kept beside those of the steps last asked for."""
RECENT, MAX_RECENT_RANGES = 24, 2.0

# One flat record for each step count keeps the state small and the kernel call cheap. It holds the pending
# predictions' target counts and values, a ring of errors, and the ring's oldest index.
_TARGETS, _PREDICTIONS, _BY_AGE, _OLDEST = 0, PENDING, 2 * PENDING, 2 * PENDING + ERRORS


class PointStrategy(Strategy):
    """A strategy that only predicts a number."""

    points_per_step = POINTS_PER_STEP
    replays_history = True
    """Whether `predict` may be run on earlier parts of the series to find its first errors."""

    def __init__(self, options: object = None, seed: int = 0) -> None:
        self.error_records: dict[int, Floats] = {}
        self.forecast_at = 0
        """The count of points at the last forecast."""
        super().__init__(options, seed)

    @abstractmethod
    def predict(self, series: Series, step: int) -> float:
        """The value expected `step` points ahead."""

    def replay(self, series: Series, step: int, ages: Integers) -> Floats:
        """What `predict` gives for the series as it was so many points ago."""
        return np.array([self.predict(series.before(age), step) for age in ages.tolist()], float)

    def forecast(self, series: Series, steps: Sequence[int]) -> Sequence[Distribution | None]:
        values, count, records = series.values, series.count, self.error_records
        if self.replays_history and 0 < self.forecast_at < count - ERRORS:
            records.clear()
        self.forecast_at = count
        quantiles = np.empty((len(steps), len(LEVELS)))
        for row, step in enumerate(steps):
            prediction = float(self.predict(series, step))
            if step * POINTS_PER_STEP > len(values):
                quantiles[row] = wide_quantiles(values, step, prediction)
                continue
            record = records.pop(step, None)
            records[step] = record = _new_record(self._first_errors(series, step)) if record is None else record
            quantiles[row] = _quantiles_around(record, values, count, step, prediction)
        while len(records) > STEP_COUNTS_KEPT + len(steps):
            del records[next(iter(records))]
        return Quantiles(quantiles)

    def to_arrays(self) -> State:
        records = np.array(list(self.error_records.values())).reshape(-1, _OLDEST + 1)
        steps = np.array(list(self.error_records), np.int64)
        return {"error_steps": steps, "error_records": records, "forecast_at": self.forecast_at}

    def load_arrays(self, state: State) -> None:
        steps = read_array(state, "error_steps", (None,), np.int64).tolist()
        records = read_array(state, "error_records", (len(steps), _OLDEST + 1))
        counts, oldest = records[:, _TARGETS:_PREDICTIONS], records[:, _OLDEST]
        is_valid = np.isfinite(records).all() and (counts == counts.round()).all()
        require(is_valid and ((oldest >= 0) & (oldest < ERRORS)).all(), "error_records")
        self.error_records, self.forecast_at = dict(zip(steps, records, strict=True)), read_int(state, "forecast_at")

    def _first_errors(self, series: Series, step: int) -> Floats:
        """Errors to start from, oldest first."""
        values = series.values
        known = min(len(values) - step, ERRORS)
        if not self.replays_history or known < MIN_REPLAYED:
            return stretched_changes(values, step)
        stride = max(min(step // PENDING, (len(values) - step) // known), 1)
        ages = np.arange(stride * (known - 1), -1, -stride)
        return values[-1 - ages] - self.replay(series, step, ages + step)


def _new_record(errors: Floats) -> Floats:
    record = np.zeros(_OLDEST + 1)
    record[_BY_AGE:_OLDEST] = np.where(np.isfinite(errors), errors, 0.0)[np.arange(ERRORS) % len(errors)]
    return record


@kernel
def _quantiles_around(record: Floats, values: Floats, count: int, step: int, prediction: float) -> Floats:
    """The prediction plus the quantiles of past errors. It also records the prediction, and scores matured ones."""
    free, newest_target = -1, 0.0
    for slot in range(PENDING):
        target = record[_TARGETS + slot]
        if 0 < target <= count:
            if count - target < len(values):
                oldest = int(record[_OLDEST])
                record[_BY_AGE + oldest] = values[int(target) - count - 1] - record[_PREDICTIONS + slot]
                record[_OLDEST] = (oldest + 1) % ERRORS
            record[_TARGETS + slot] = 0
        if record[_TARGETS + slot] == 0:
            free = slot
        newest_target = max(newest_target, record[_TARGETS + slot])
    # Far-off predictions overlap, so an evenly spaced few tell nearly as much as all of them.
    if free >= 0 and np.isfinite(prediction) and count + step - newest_target >= step / PENDING:
        record[_TARGETS + free] = count + step
        record[_PREDICTIONS + free] = prediction
    quantiles = sorted_quantiles(ascending(record[_BY_AGE:_OLDEST]))
    # Errors far outside the recent range, as from a past jump, are confined to the tails.
    lowest, highest = np.inf, -np.inf
    for age in range(1, RECENT + 1):
        error = record[_BY_AGE + (int(record[_OLDEST]) - age) % ERRORS]
        lowest, highest = min(lowest, error), max(highest, error)
    margin = MAX_RECENT_RANGES * (highest - lowest)
    for index in range(len(quantiles)):
        if margin > 0 and LEVELS[index] <= 0.95:
            quantiles[index] = min(quantiles[index], highest + margin)
        if margin > 0 and LEVELS[index] >= 0.05:
            quantiles[index] = max(quantiles[index], lowest - margin)
        quantiles[index] += prediction
    return quantiles
