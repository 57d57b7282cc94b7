"""A direct autoregression for each horizon."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from strategies.compiled import Floats, Integers, kernel, with_scratch
from strategies.contract import Series, StrategyOptions
from strategies.lags import Lags
from strategies.numerics import median, solve_ridge
from strategies.point import PointStrategy
from strategies.state import State, read_array, read_float, read_int, require

INITIAL_ORDER = 3
SELECTION_POINTS = 600
OUTLIER_ENERGY = 25.0
"""A point's energy is its sum of squared changes. Beyond this many times the typical, it is down-weighted."""
NEW_REGIME = 100.0
"""When the typical move changes by this factor, the sums describe another stream and are made again."""


class DirectAutoregression(PointStrategy):
    """A regression of the value at each horizon on earlier values, updated with every point."""

    fits_quickly = True

    class Options(StrategyOptions):
        """The options of `ar`."""

        lags: Lags | None = Field(
            None, description="Counted back from the target, such as 5-20. By default the BIC chooses."
        )
        max_order: int = Field(12, ge=1, le=64, description="The most lags that the BIC may choose.")
        memory: int = Field(400, ge=20, description="Points over which old evidence fades.")

    def reset(self) -> None:
        self.refit_every = 0 if self.options.lags else 1000
        self.order = min(INITIAL_ORDER, self.options.max_order)
        self.typical_move = 0.0
        self.regressions: dict[int, tuple[Integers, Floats]] = {}

    def fit(self, series: Series, steps: Sequence[int]) -> int:
        """The order that the Bayesian information criterion prefers."""
        values = series.values[-SELECTION_POINTS:]
        values = values.clip(*np.quantile(values, [0.005, 0.995]))
        max_order = min(self.options.max_order, len(values) // 8)
        if max_order < 1 or values.std() == 0:
            return self.order
        # One QR gives every order's residuals. Importing statsmodels for it would double a command's time.
        windows = np.lib.stride_tricks.sliding_window_view((values - values.mean()) / values.std(), max_order + 1)
        rows = len(windows)
        design = np.column_stack([np.ones(rows), windows[:, -2::-1], windows[:, -1]])
        parts = np.asarray(np.linalg.qr(design, mode="r"))[1:, -1]
        residuals = np.maximum(np.cumsum(parts[::-1] ** 2)[::-1], 1e-20)  # an exact fit leaves only rounding errors
        return max(int(np.argmin(rows * np.log(residuals) + np.log(rows) * np.arange(max_order + 1))), 1)

    def adopt(self, fitted: int) -> None:
        if fitted != self.order:
            self.order = fitted
            self.regressions.clear()

    def learn(self, series: Series, fresh: int) -> None:
        move = _typical_move(series.values[-33:])
        if move and not move / NEW_REGIME < self.typical_move < move * NEW_REGIME:
            self.typical_move = move
            self.regressions.clear()
        for step in list(self.regressions):
            if step in self.error_records:
                _update(*self.regressions[step], series.values, step, fresh, self.options.memory)
            else:
                del self.regressions[step]

    def predict(self, series: Series, step: int) -> float:
        if step not in self.regressions:
            if step * self.points_per_step > len(series.values):
                return series.values[-1]
            self._start_regression(series, step)
        return _predict(*self.regressions[step], series.values)

    def replay(self, series: Series, step: int, ages: Integers) -> Floats:
        return _replay(*self.regressions[step], series.values, ages)

    def to_arrays(self) -> State:
        return super().to_arrays() | {
            "order": self.order,
            "move": self.typical_move,
            "steps": np.array(list(self.regressions), np.int64),
            "sums": np.array([sums for _, sums in self.regressions.values()]).reshape(-1, *self._sums_shape()),
        }

    def load_arrays(self, state: State) -> None:
        super().load_arrays(state)
        self.order, self.typical_move = read_int(state, "order", 1, self.options.max_order), read_float(state, "move")
        steps = read_array(state, "steps", (None,), np.int64).tolist()
        require(min(steps, default=1) >= 1, "steps")
        sums = read_array(state, "sums", (len(steps), *self._sums_shape()))
        self.regressions = {step: (self._ages(step), own) for step, own in zip(steps, sums, strict=True)}

    def _sums_shape(self) -> tuple[int, int]:
        size = (len(self.options.lags) if self.options.lags else self.order) + 1
        return size + 3, max(size, 3)

    def _ages(self, step: int) -> Integers:
        """How far before the origin each lag lies. They move back together until the newest of them is known."""
        lags = self.options.lags or range(1, self.order + 1)
        shift = min(step, lags[0])
        return np.array([lag - shift for lag in lags])

    def _start_regression(self, series: Series, step: int) -> None:
        ages = self._ages(step)
        size = len(ages) + 1
        sums = np.zeros(self._sums_shape())
        sums[-1, 0] = np.median(series.values[-self.options.memory :])
        sums[-1, 2] = self.typical_move**2 * (size + step)
        _update(ages, sums, series.values, step, 2 * self.options.memory, self.options.memory)
        self.regressions[step] = ages, sums


@kernel
def _typical_move(values: Floats) -> float:
    """The median size of the changes that are not zero."""
    moves, count = np.empty(len(values)), 0
    for index in range(1, len(values)):
        moves[count] = abs(values[index] - values[index - 1])
        count += 1 if moves[count] > 0 else 0
    return median(moves[:count]) if count else 0.0


# The rows of `sums`: X'X, then X'y, the coefficients, and (centre, points, typical energy).


@kernel
def _features(ages: Integers, centre: float, values: Floats, origin: int, features: Floats) -> float:
    """Fill in the features, all relative to the newest lag, so that no evidence means a random walk."""
    anchor = values[max(origin - ages[0], 0)]
    features[0] = anchor - centre
    for lag in range(1, len(ages)):
        features[lag] = values[max(origin - ages[lag], 0)] - anchor
    features[len(ages)] = 1.0
    return anchor


@with_scratch
@kernel
def _predict(ages: Integers, sums: Floats, values: Floats) -> float:
    features = np.empty(len(ages) + 1)
    prediction = _features(ages, sums[-1, 0], values, len(values) - 1, features)
    for index in range(len(features)):
        prediction += sums[-2, index] * features[index]
    return prediction


@kernel
def _replay(ages: Integers, sums: Floats, values: Floats, origin_ages: Integers) -> Floats:
    predictions = np.empty(len(origin_ages))
    for index in range(len(origin_ages)):
        predictions[index] = _predict(ages, sums, values[: len(values) - origin_ages[index]])
    return predictions


@with_scratch
@kernel
def _update(ages: Integers, sums: Floats, values: Floats, step: int, new: int, memory: int) -> None:
    """Add the last `new` points to the decayed sums, and solve for the coefficients."""
    size = len(ages) + 1
    features = np.empty(size)
    decay = 1 - 1 / memory
    centre, points, typical = sums[-1, 0], sums[-1, 1], sums[-1, 2]
    for target in range(max(len(values) - new, step + ages[-1]), len(values)):
        change = values[target] - _features(ages, centre, values, target - step, features)
        energy = change * change
        for index in range(1, size - 1):
            energy += features[index] * features[index]
        if energy > 0:
            typical = energy if typical == 0 else typical * (1.2 if energy > typical else 1 / 1.1)
        # An outlier counts only as much as a large ordinary move.
        energy += 1e-4 * features[0] * features[0]
        weight = OUTLIER_ENERGY * typical / energy if energy > OUTLIER_ENERGY * typical else 1.0
        points = decay * points + weight
        for row in range(size):
            weighted = weight * features[row]
            sums[size, row] = decay * sums[size, row] + weighted * change
            for column in range(row + 1):
                sums[row, column] = decay * sums[row, column] + weighted * features[column]
    sums[-1, 1], sums[-1, 2] = points, typical
    coefficients = solve_ridge(sums, sums[size, :size], 10 * size / (points + 1) ** 2)
    for index in range(size):
        sums[-2, index] = coefficients[index]
