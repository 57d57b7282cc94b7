"""A tracker for CrunchDAO's Synth contest, on the model of the `volatility` strategy. It needs the `synth` extra."""

from typing import Any

import numpy as np
from crunch_synth import TrackerBase
from crunch_synth.constants import CRPS_BOUNDS

from crawler.contests.synth_mixtures import nearest_mixtures
from strategies import Series
from strategies.calendars import Region
from strategies.compiled import Floats, Integers
from strategies.memory import MINUTE
from strategies.volatility.model import VolatilityModel


class Tracker(TrackerBase):
    """Densities of each coming interval's price change, from the prices that the contest has sent."""

    timezone = "America/New_York"
    """The clock that the time of day is read on. Most of the assets are busiest in its trading hours."""
    holidays: str | None = None
    """A country or market whose holidays count as Sundays, such as "NYSE". It needs the `holidays` package."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._region = Region(self.timezone, self.holidays)
        self._fitted: dict[str, tuple[Series, VolatilityModel] | None] = {}

    def tick(self, data: dict[str, list[tuple[int, float]]]) -> None:
        super().tick(data)
        # A tick may revise any earlier price, so the next round fits afresh.
        for asset in data:
            self._fitted.pop(asset, None)

    def predict(self, asset: str, horizon: int, step: int) -> list[dict[str, Any]]:
        """A mixture for each `step` seconds of the `horizon`, or none until the asset has a price."""
        if asset not in self._fitted:
            series = self._series(asset)
            self._fitted[asset] = (series, VolatilityModel.fit(series)) if series else None
        if (fitted := self._fitted[asset]) is None or step > horizon:
            return []
        (series, model), (now, _) = fitted, self.prices.get_last_price(asset)
        points = _nearest_steps(series, now + np.arange(0.0, horizon + 1, step))
        # An interval whose ends share a point is scored only if another point does come.
        ends = np.maximum(points[1:], 1)
        price = float(np.exp(series.values[-1]))
        changes = price * model.changes(series, np.minimum(points[:-1], ends - 1), ends)
        centres, weights, deviations = nearest_mixtures(changes)
        deviations = np.maximum(deviations, narrowest_deviation(asset, step, price))
        rows = zip(centres.tolist(), weights.tolist(), deviations.tolist(), strict=True)
        return [{"step": step * number, **_mixture(*row)} for number, row in enumerate(rows, 1)]

    def _series(self, asset: str) -> Series | None:
        """The logarithm of each minute's last positive price. The first tick's history is by the minute too."""
        stored = self.prices.data.get(asset, {})
        times, values = np.array(list(stored), float), np.array([stored[time] for time in stored], float)
        usable = np.isfinite(values) & (values > 0)
        if not usable.any():
            return None
        times, values = times[usable], np.log(values[usable])
        kept = np.diff(np.rint(times / MINUTE), append=np.inf) > 0
        series = Series(asset, times[kept], values[kept], int(kept.sum()))
        series.learn_calendar(self._region)
        return series


def _nearest_steps(series: Series, times: Floats) -> Integers:
    """The steps to the points by which the contest prices these times: the nearest, even across a closure."""
    calendar, last = series.calendar, series.times[-1]
    steps = calendar.steps_to(last, times)[:, None] + np.array([-1, 0, 1])
    coming = np.where(steps, calendar.times_after(last, steps.ravel()).reshape(steps.shape), last)
    return steps[:, 0] + np.abs(coming - times[:, None]).argmin(axis=1)


def narrowest_deviation(asset: str, step: int, price: float) -> float:
    """Half a cell of the grid on which the contest samples a density. A narrower part falls between its points."""
    reach = CRPS_BOUNDS["t"].get(asset, 0.01 * price) * max(step / CRPS_BOUNDS["base_step"], 1) ** 0.5
    return reach / (CRPS_BOUNDS["num_points"] - 1)


def _mixture(centre: float, weights: list[float], deviations: list[float]) -> dict[str, Any]:
    parts = [
        {"density": {"type": "builtin", "name": "norm", "params": {"loc": centre, "scale": scale}}, "weight": weight}
        for weight, scale in zip(weights, deviations, strict=True)
    ]
    return {"type": "mixture", "components": parts}
