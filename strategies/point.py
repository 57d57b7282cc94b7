"""Turns a point forecast into a distribution, from the errors that it has made."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from strategies.compiled import Floats, kernel
from strategies.contract import Series, Strategy
from strategies.distribution import LEVELS, Distribution
from strategies.numerics import sorted_quantiles
from strategies.state import State, read_array, require

ERRORS = 96
PENDING = 24
MIN_REPLAYED = 8
STEP_COUNTS_KEPT = 10
RECENT, MAX_RECENT_RANGES = 24, 2.0

# One flat record for each step count keeps the state small and the kernel call cheap. It holds the pending
# predictions' target counts and values, a ring of errors, those errors sorted, and the ring's oldest index.
_TARGETS, _PREDICTIONS, _BY_AGE, _BY_SIZE = 0, PENDING, 2 * PENDING, 2 * PENDING + ERRORS
_OLDEST = _BY_SIZE + ERRORS


class PointStrategy(Strategy):
    """A strategy that only predicts a number."""

    replays_history = True
    """Whether `predict` may be run on earlier parts of the series to find its first errors."""

    def __init__(self, options: object = None, seed: int = 0) -> None:
        self.error_records: dict[int, Floats] = {}
        super().__init__(options, seed)

    @abstractmethod
    def predict(self, series: Series, step: int) -> float:
        """The value expected `step` points ahead."""

    def forecast(self, series: Series, steps: Sequence[int]) -> list[Distribution]:
        forecasts = []
        for step in steps:
            prediction = float(self.predict(series, step))
            record = self.error_records.pop(step, None)
            if record is None:
                record = _new_record(self._first_errors(series, step))
            self.error_records[step] = record
            forecasts.append(Distribution(_quantiles_around(record, series.values, series.count, step, prediction)))
        while len(self.error_records) > max(STEP_COUNTS_KEPT, len(steps)):
            del self.error_records[next(iter(self.error_records))]
        return forecasts

    def to_arrays(self) -> State:
        records = np.array(list(self.error_records.values())).reshape(-1, _OLDEST + 1)
        return {"error_steps": np.array(list(self.error_records), np.int64), "error_records": records}

    def load_arrays(self, state: State) -> None:
        steps = read_array(state, "error_steps", (None,), np.int64).tolist()
        records = read_array(state, "error_records", (len(steps), _OLDEST + 1))
        is_sorted_copy = (np.sort(records[:, _BY_AGE:_BY_SIZE]) == records[:, _BY_SIZE:_OLDEST]).all()
        require(is_sorted_copy and all(0 <= at < ERRORS for at in records[:, _OLDEST].tolist()), "error_records")
        self.error_records = dict(zip(steps, records, strict=True))

    def _first_errors(self, series: Series, step: int) -> Floats:
        """Errors to start from, oldest first."""
        values = series.values
        known = min(len(values) - step, ERRORS)
        if self.replays_history and known >= MIN_REPLAYED:
            past = [self.predict(series.before(step + age), step) for age in reversed(range(known))]
            return values[-known:] - np.array(past, float)
        gap = min(step, len(values) // 2)
        if gap == 0:
            return np.zeros(1)
        changes = (values[gap:] - values[:-gap])[-ERRORS // 2 :] * np.sqrt(step / gap)
        return np.column_stack([changes, -changes]).ravel()


def _new_record(errors: Floats) -> Floats:
    by_age = np.resize(np.nan_to_num(errors, nan=0, posinf=0, neginf=0), ERRORS)
    return np.concatenate([np.zeros(2 * PENDING), by_age, np.sort(by_age), [0]])


@kernel
def _quantiles_around(record: Floats, values: Floats, count: int, step: int, prediction: float) -> Floats:
    """The prediction plus the quantiles of past errors. It also records the prediction, and scores matured ones."""
    free, newest_target = -1, 0.0
    for slot in range(PENDING):
        target = record[_TARGETS + slot]
        if 0 < target <= count:
            if count - target < len(values):
                _replace_oldest(record, values[int(target) - count - 1] - record[_PREDICTIONS + slot])
            record[_TARGETS + slot] = 0
        if record[_TARGETS + slot] == 0:
            free = slot
        newest_target = max(newest_target, record[_TARGETS + slot])
    # Far-off predictions overlap, so an evenly spaced few tell nearly as much as all of them.
    if free >= 0 and np.isfinite(prediction) and count + step - newest_target >= step / PENDING:
        record[_TARGETS + free] = count + step
        record[_PREDICTIONS + free] = prediction
    quantiles = sorted_quantiles(record[_BY_SIZE:_OLDEST])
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


@kernel
def _replace_oldest(record: Floats, error: float) -> None:
    """Put a new error in the oldest one's place, in the ring and in the sorted copy."""
    oldest = int(record[_OLDEST])
    position = _BY_SIZE
    while record[position] != record[_BY_AGE + oldest]:
        position += 1
    while position > _BY_SIZE and record[position - 1] > error:
        record[position] = record[position - 1]
        position -= 1
    while position < _OLDEST - 1 and record[position + 1] < error:
        record[position] = record[position + 1]
        position += 1
    record[position] = record[_BY_AGE + oldest] = error
    record[_OLDEST] = (oldest + 1) % ERRORS
