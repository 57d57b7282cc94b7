"""From the members' distributions to the forecast for each horizon."""

from collections.abc import Sequence

import numpy as np

from crawler.forecasting.atoms import Atoms
from crawler.forecasting.calibration import Calibration, recalibrated, record_quantiles, update_calibration
from crawler.forecasting.ensemble import Ensemble
from crawler.forecasting.grid import find_grid
from crawler.forecasting.pending import SLOTS, claim_slot, live_slot, new_spans
from crawler.game.forecast import Forecast
from crawler.game.grid import Grid
from strategies import Distribution, Series
from strategies.compiled import Floats, Integers
from strategies.state import State, read_array, read_float, read_int

GRID_REVIEW = 64
"""The most points between two searches for the grid."""
SCORE_ALL_EVERY = 5
"""Members that the pool leaves out forecast only one point in this many, to be scored."""

Packed = tuple[Floats, Floats, Integers]
"""Several distributions' knots end to end, as `strategies.distribution.pack` gives them."""


class Combiner:
    """The last stage of a pipeline: it pools the members, recalibrates, and adds atoms and the grid.

    It learns from matured forecasts alone.
    """

    def __init__(self, delays: Sequence[int], priors: list[float]) -> None:
        self.delays = delays
        self.ensemble = Ensemble(len(delays), priors)
        self._calibration = Calibration(len(delays))
        self._spans = new_spans(len(delays))
        self._excluded = [False] * len(priors)
        self._grid = Grid()
        self._next_grid_review = 0

    def learn(self, series: Series, fresh: int, steps: Sequence[int]) -> None:
        """Score the forecasts that the last `fresh` points have matured, and review the grid."""
        calibration = self._calibration
        for time, value in zip(series.times[-fresh:].tolist(), series.values[-fresh:].tolist(), strict=True):
            for horizon, spans in enumerate(self._spans):
                slot = live_slot(spans, time)
                if slot >= 0:
                    self.ensemble.score(horizon, slot, value, steps[horizon])
                    stated = calibration.stated_quantiles[horizon, slot]
                    update_calibration(stated, calibration.sources[horizon], value, steps[horizon])
        if series.count >= self._next_grid_review or not self._grid.holds(value):
            self._grid = find_grid(series.values)
            self._next_grid_review = series.count + min(GRID_REVIEW, series.count // 4)

    def skipped(self, count: int) -> list[bool]:
        """For each member, whether it need not forecast at this count of points."""
        if count % SCORE_ALL_EVERY == 0:
            self._excluded = self.ensemble.excluded()
            return [False] * len(self._excluded)
        return self._excluded

    def forecast(
        self, series: Series, members: Sequence[Packed], steps: Sequence[int], is_fallback: bool
    ) -> list[Forecast]:
        """A forecast for each delay, from each horizon's members' knots.

        With `is_fallback` the knots are no member's own, so no member is scored on them.
        """
        time, grid, calibration = series.times[-1], self._grid, self._calibration
        atoms = Atoms(series.values)
        # A long horizon keeps only some of its forecasts, so it keeps those that every member made.
        complete = series.count % SCORE_ALL_EVERY == 0 or not any(self._excluded)
        forecasts = []
        for horizon, delay in enumerate(self.delays):
            slot = claim_slot(self._spans[horizon], time, delay, complete or steps[horizon] < SLOTS // 2)
            values, levels = self.ensemble.pool(horizon, slot, members[horizon])
            if is_fallback and slot >= 0:
                self.ensemble.discard(horizon, slot)
            levels = recalibrated(levels, calibration.sources[horizon], steps[horizon])
            values, levels = atoms.added_to(values, levels, grid.tick, steps[horizon])
            if slot >= 0:
                record_quantiles(values, levels, *grid, calibration.stated_quantiles[horizon, slot])
            forecasts.append(Forecast(delay, Distribution(values, levels), grid))
        return forecasts

    def state(self) -> State:
        """All that was learned, and the forecasts that have yet to mature."""
        step, origin, scale = self._grid
        return self._arrays() | {
            "excluded": np.array(self._excluded, bool),
            "grid": {"step": step, "origin": origin, "scale": scale},
            "next_grid_review": self._next_grid_review,
        }

    def restore(self, state: State) -> None:
        """Resume from what `state` gave."""
        for name, array in self._arrays().items():
            array[:] = read_array(state, name, array.shape, array.dtype)
        self._excluded = read_array(state, "excluded", (len(self._excluded),), bool).tolist()
        self._grid = Grid(*(read_float(state["grid"], name) for name in ("step", "origin", "scale")))
        self._next_grid_review = read_int(state, "next_grid_review")

    def _arrays(self) -> State:
        return {
            "regrets": self.ensemble.regrets,
            "losses": self.ensemble.losses,
            "calibration": self._calibration.sources,
            "pending_spans": self._spans,
            "pending_members": self.ensemble.summaries,
            "pending_frames": self.ensemble.frames,
            "pending_quantiles": self._calibration.stated_quantiles,
        }
