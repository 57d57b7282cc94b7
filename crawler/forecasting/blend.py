"""From the members' distributions to the forecast for each horizon."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crawler.forecasting.atoms import Atoms
from crawler.forecasting.calibration import Calibration, hold_to, promise, relevelled
from crawler.forecasting.ensemble import Ensemble
from crawler.forecasting.grid import find_grid
from crawler.forecasting.pending import SLOTS, claim_slot, live_slot, new_spans
from crawler.game.forecast import Forecast
from crawler.game.grid import Grid
from strategies import Distribution, Series
from strategies.compiled import Floats, Integers

GRID_REVIEW = 64
AUDITION_EVERY = 5
"""Members that the pool leaves out forecast only one point in this many, to be scored."""

Packed = tuple[Floats, Floats, Integers]


class Blend:
    """Pools the members, recalibrates, and respects atoms and the grid. It learns from matured forecasts alone."""

    def __init__(self, delays: Sequence[int], priors: list[float]) -> None:
        self.delays = delays
        self.ensemble = Ensemble(len(delays), priors)
        self._calibration = Calibration(len(delays))
        self._spans = new_spans(len(delays))
        self._benched = [False] * len(priors)
        self._grid = Grid()
        self._next_grid_review = 0

    def learn(self, series: Series, fresh: int, steps: Sequence[int]) -> None:
        calibration = self._calibration
        for time, value in zip(series.times[-fresh:].tolist(), series.values[-fresh:].tolist(), strict=True):
            for horizon, spans in enumerate(self._spans):
                slot = live_slot(spans, time)
                if slot >= 0:
                    self.ensemble.score(horizon, slot, value, steps[horizon])
                    hold_to(calibration.promises[horizon, slot], calibration.sources[horizon], value, steps[horizon])
        if series.count >= self._next_grid_review or not self._grid.holds(value):
            self._grid = find_grid(series.values)
            self._next_grid_review = series.count + min(GRID_REVIEW, series.count // 4)

    def excused(self, count: int) -> list[bool]:
        """The members that need not forecast from this point."""
        if count % AUDITION_EVERY == 0:
            self._benched = self.ensemble.benched()
            return [False] * len(self._benched)
        return self._benched

    def forecast(self, series: Series, members: Sequence[Packed], steps: Sequence[int]) -> list[Forecast]:
        """`members` holds, for each horizon, the knots of every member."""
        time, grid, calibration = series.times[-1], self._grid, self._calibration
        atoms = Atoms(series.values)
        # A long horizon keeps only some of its forecasts, so it keeps those that every member made.
        complete = series.count % AUDITION_EVERY == 0 or not any(self._benched)
        forecasts = []
        for horizon, delay in enumerate(self.delays):
            slot = claim_slot(self._spans[horizon], time, delay, complete or steps[horizon] < SLOTS // 2)
            values, levels = self.ensemble.pool(horizon, slot, members[horizon])
            levels = relevelled(levels, calibration.sources[horizon], steps[horizon])
            values, levels = atoms.added_to(values, levels, grid.tick, steps[horizon])
            if slot >= 0:
                promise(values, levels, *grid, calibration.promises[horizon, slot])
            forecasts.append(Forecast(delay, Distribution(values, levels), grid))
        return forecasts

    def state(self) -> dict[str, Any]:
        grid = (tuple(self._grid), self._next_grid_review)
        return {
            "ensemble": vars(self.ensemble),
            "calibration": vars(self._calibration),
            "spans": self._spans,
            "grid": grid,
            "benched": self._benched,
        }

    def restore(self, state: dict[str, Any]) -> None:
        vars(self.ensemble).update(state["ensemble"])
        vars(self._calibration).update(state["calibration"])
        self._benched = state["benched"]
        self._spans = np.array(state["spans"])
        self._grid, self._next_grid_review = Grid(*state["grid"][0]), state["grid"][1]
