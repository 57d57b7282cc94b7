"""From the members' distributions to one for each target."""

from collections.abc import Sequence

import numpy as np

from crawler.forecasting.atoms import Atoms
from crawler.forecasting.calibration import Calibration, recalibrated, record_quantiles, update_calibration
from crawler.forecasting.ensemble import SUMMARY_LEVELS, Ensemble, pool, score, summarise, with_room
from crawler.forecasting.grid_detection import find_grid
from crawler.forecasting.pending import SLOTS, claim_slot, claim_step_slot, live_slot, new_spans, take_matured
from crawler.forecasting.prior import MAX_POINTS, with_prior
from crawler.forecasting.targets import IS_TRACKED, STEP, TRACK, Targets
from crawler.game.bounds import Bounds, confined
from crawler.game.grid import Grid
from strategies import Series
from strategies.compiled import Floats, Integers, kernel, with_scratch
from strategies.distribution import Packed
from strategies.knots import append_knots, quantiles_at
from strategies.state import State, read_array, read_float, read_int, require

GRID_REVIEW = 64
"""The most points between two searches for the grid."""
MAX_SCORED_AT_ONCE = 16
"""Of points that come together, the newest so many are scored against the delays' pending forecasts."""
MAX_STEP_WITH_ATOMS = 64
"""Further ahead, the recent values say little about exact repeats, so only the game's delays get atoms."""


class Combiner:
    """The last stage of a pipeline: it pools the members, recalibrates, adds atoms and applies the bounds.

    It learns from matured forecasts alone, with one set of weights and one calibration for each tracked target.
    """

    def __init__(self, targets: Targets, priors: Sequence[float]) -> None:
        tracks = len(targets.tracked)
        self.ensemble = Ensemble(tracks, priors)
        self.grid = Grid()
        self._delays = np.array(targets.delays, np.int64)
        self._calibration = Calibration(tracks)
        self._spans = new_spans(tracks)
        self._next_grid_review = 0

    def learn(self, series: Series, new: int, tracked_steps: Integers) -> None:
        """Score the forecasts that the last `new` points have matured, and review the grid."""
        values, count, calibration = series.values, series.count, self._calibration
        arrays = self._spans, *self.ensemble.arrays, calibration.sources, calibration.stated_quantiles, calibration.ties
        _score_matured(series.times, values, count, new, len(self._delays), tracked_steps, *arrays)
        if count >= self._next_grid_review or not self.grid.holds(values.item(-1)):
            self.grid = find_grid(values)
            self._next_grid_review = count + min(GRID_REVIEW, count // 4)

    def combine(
        self, series: Series, members: Packed, table: Integers, roles: Integers, is_complete: bool, bounds: Bounds
    ) -> Packed:
        """A distribution for each row of a plan's table, from a part and a role for each of its members.

        `is_complete` means that the members which the pool leaves out have answered too.
        """
        now, calibration = (series.times.item(-1), series.count), self._calibration
        arrays = self._spans, *self.ensemble.arrays, calibration.sources
        pooled = _pooled(*members, table, roles, is_complete, *now, self._delays, *arrays)
        packed, slots, atom_steps, self.ensemble.summaries = pooled
        packed = Atoms(series.values).added_to(packed, self.grid.tick, atom_steps)
        if series.count <= MAX_POINTS:
            packed = with_prior(packed, series.values, table[:, STEP])
        return _finished(*packed, *bounds, *self.grid, table, slots, calibration.stated_quantiles, calibration.ties)

    def state(self) -> State:
        """All that was learned, and the forecasts that have yet to mature."""
        grid = {"grid": self.grid._asdict(), "next_grid_review": self._next_grid_review}
        return self._arrays() | grid | {"pending_members": self.ensemble.summaries[: self.ensemble.rows.max() + 1]}

    def restore(self, state: State) -> None:
        """Resume from what `state` gave."""
        for name, array in self._arrays().items():
            array[:] = read_array(state, name, array.shape, array.dtype)
        summaries = read_array(state, "pending_members", (None, len(SUMMARY_LEVELS)), np.float32)
        require(self.ensemble.rows.min() >= 0 and self.ensemble.rows.max() < len(summaries), "pending_rows")
        self.ensemble.summaries = summaries
        self.grid = Grid(*(read_float(state["grid"], name) for name in Grid._fields))
        self._next_grid_review = read_int(state, "next_grid_review")

    def _arrays(self) -> State:
        return {
            "regrets": self.ensemble.regrets,
            "losses": self.ensemble.losses,
            "calibration": self._calibration.sources,
            "pending_spans": self._spans,
            "pending_rows": self.ensemble.rows,
            "pending_frames": self.ensemble.frames,
            "pending_quantiles": self._calibration.stated_quantiles,
            "pending_ties": self._calibration.ties,
        }


@with_scratch
@kernel
def _score_matured(
    times: Floats,
    values: Floats,
    count: int,
    new: int,
    delays: int,
    steps: Integers,
    spans: Floats,
    log_priors: Floats,
    regrets: Floats,
    losses: Floats,
    summaries: Floats,
    rows: Integers,
    frames: Floats,
    sources: Floats,
    stated: Floats,
    ties: Floats,
) -> None:
    """The first `delays` tracks are scored by the time of each point, and the others by its number."""
    for track in range(len(spans)):
        for turn in range(min(new, MAX_SCORED_AT_ONCE) if track < delays else SLOTS):
            if track < delays:
                index = len(values) - min(new, MAX_SCORED_AT_ONCE) + turn
                slot = live_slot(spans[track], times[index])
            else:
                slot, index = turn, len(values) - 1 - take_matured(spans[track, turn], count)
            if slot >= 0 and 0 <= index < len(values):
                pending = summaries, rows[track, slot], frames[track, slot]
                score(log_priors, regrets[track], losses[track], *pending, values[index], steps[track])
                update_calibration(stated[track, slot], ties[track, slot], sources[track], values[index], steps[track])


@kernel
def _pooled(
    values: Floats,
    levels: Floats,
    edges: Integers,
    table: Integers,
    roles: Integers,
    is_complete: bool,
    time: float,
    count: int,
    delays: Integers,
    spans: Floats,
    log_priors: Floats,
    regrets: Floats,
    losses: Floats,
    summaries: Floats,
    rows: Integers,
    frames: Floats,
    sources: Floats,
) -> tuple[Packed, Integers, Integers, Floats]:
    """Each target's recalibrated pool, its pending slot or -1, and its step or 0 for no atoms; and the summaries."""
    targets, members = roles.shape
    new_values, new_levels = np.empty(len(values) + targets), np.empty(len(values) + targets)
    new_edges, slots = np.zeros(targets + 1, np.int64), np.zeros(targets, np.int64)
    atom_steps, wanted = np.zeros(targets, np.int64), 0
    for part in range(targets * members):
        wanted += table[part // members, IS_TRACKED] > 0 and edges[part + 1] > edges[part]
    summaries, free = with_room(summaries, rows, wanted)
    for target in range(targets):
        step, track, slot = table[target, STEP], table[target, TRACK], -1
        # A far target keeps only some of its forecasts, so it keeps those that every member made.
        is_wanted = is_complete or step < SLOTS // 2
        if track < len(delays):
            slot = claim_slot(spans[track], time, delays[track], is_wanted)
        elif is_wanted and table[target, IS_TRACKED]:
            slot = claim_step_slot(spans[track], count, step)
        parts = values, levels, edges[target * members : (target + 1) * members + 1], roles[target]
        own_values, own_levels = pool(*parts, log_priors, regrets[track])
        if slot >= 0:
            pooled = quantiles_at(own_values, own_levels, SUMMARY_LEVELS)
            free = summarise(*parts, pooled, summaries, free, rows[track], frames[track], slot)
        own_levels = recalibrated(own_levels, sources[track], step)
        new_edges[target + 1] = append_knots(new_values, new_levels, new_edges[target], own_values, own_levels)
        slots[target], atom_steps[target] = slot, step if track < len(delays) or step <= MAX_STEP_WITH_ATOMS else 0
    return (new_values, new_levels, new_edges), slots, atom_steps, summaries


@kernel
def _finished(
    values: Floats,
    levels: Floats,
    edges: Integers,
    low: float,
    high: float,
    step: float,
    origin: float,
    scale: float,
    table: Integers,
    slots: Integers,
    stated: Floats,
    ties: Floats,
) -> Packed:
    """The distributions within the bounds. The quantiles of those that are pending are recorded."""
    values, levels, edges = confined(values, levels, edges, low, high)
    for target in range(len(slots)):
        if slots[target] >= 0:
            start, end, track, slot = edges[target], edges[target + 1], table[target, TRACK], slots[target]
            record = stated[track, slot], ties[track, slot]
            record_quantiles(values[start:end], levels[start:end], step, origin, scale, *record)
    return values, levels, edges
