"""Estimates the other players' scenarios from the exchange's CDF."""

import asyncio
from typing import NamedTuple

import numpy as np

from crawler.exchange.interface import Crowd, ExchangeError
from crawler.game.forecast import Forecast
from crawler.game.grid import Grid
from crawler.game.names import Horizon
from crawler.game.placement.crowd import BANDS
from crawler.game.settlement import classic_noise_scale, settle, with_classic_noise
from crawler.play import edge
from crawler.play.context import Context
from crawler.play.horizon_state import HorizonState, ShadowPool
from crawler.runtime.jobs import TaskSet
from strategies import Distribution, Series
from strategies.calendars import LATENCY
from strategies.compiled import Floats

POINTS_BETWEEN_QUERIES = 32
MAX_PAUSE = 20.0
SHADOWS_PER_DELAY = 4
SHADOW_WEIGHT = 0.7
"""The crowd is rebuilt from a few points of its CDF, so a shadow's pay is less telling than real pay."""
NOISE_REACH, TYPICAL_OFFSET = 6.0, 1.5
"""Under classic rules, in units of the noise: how far it moves a scenario, and how far above a value rivals aim."""
_MEDIAN_LEVELS = np.array([0.002, 0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.98, 0.998])
_LEVELS = np.array([0.003, 0.02, *np.arange(1, 4 * BANDS) / (4 * BANDS), 0.98, 0.997])


class PlacedForecast(NamedTuple):
    """A forecast with the scenarios that were, or would have been, submitted for it."""

    forecast: Forecast
    scenarios: Floats
    made_at: float
    """The time of the point that it followed."""
    submitted: bool


class CrowdEstimator:
    """The reader of the crowd's CDF.

    Under classic rules it updates the crowd's shape, which placement uses. On a horizon that we have left it builds
    shadow pools, whose simulated pay tells when to come back.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._rng = np.random.default_rng(context.plan.seed)
        self._queries = TaskSet()

    def query_soon(self, horizon: Horizon, state: HorizonState, placed: PlacedForecast, period: float) -> None:
        """Compare a forecast with the crowd's after half a period, when the others have answered the same point."""
        if placed.submitted:
            wait = period * min(4 * (1 + state.crowd_updates), POINTS_BETWEEN_QUERIES)
        else:
            wait = max(horizon.delay / SHADOWS_PER_DELAY, period / 2)
        state.defer_crowd_query(self._context.clock.now() + wait)
        self._queries.start(self._query(horizon, state, placed, min(period / 2, MAX_PAUSE)))

    async def median(self, name: str, forecast: Forecast) -> float:
        """The crowd's median for the horizon that `forecast` is for, or NaN if it is not shown."""
        probes = np.unique(forecast.quantiles(_MEDIAN_LEVELS))
        crowd = await self._fetch(Horizon(name, forecast.delay), probes)
        return np.nan if crowd is None else float(np.interp(0.5, crowd.shares, probes))

    async def stop(self) -> None:
        await self._queries.cancel()

    async def _query(self, horizon: Horizon, state: HorizonState, placed: PlacedForecast, pause: float) -> None:
        await asyncio.sleep(pause / self._context.clock.speed)
        if rivals := await self._rivals(horizon, placed):
            distribution, count = rivals
            if self._context.terms.rules == "classic":
                state.update_crowd(count, _presence(state, placed, distribution))
            if not placed.submitted:
                theirs = _scenarios_of(distribution, placed)
                pool = np.array([placed.scenarios, *[theirs] * min(count, 16)])
                state.add_shadow(ShadowPool(placed.made_at + LATENCY + horizon.delay, pool))

    def settle_shadows(self, horizon: Horizon, state: HorizonState, series: Series) -> None:
        """Settle the shadow pools whose outcomes have arrived, and update the horizon's edge."""
        while shadow := state.pop_shadow(series.times[-1]):
            self._settle(horizon, shadow.scenarios, series.values[series.times.searchsorted(shadow.live_at)])

    def _settle(self, horizon: Horizon, pool: Floats, truth: float) -> None:
        rules = self._context.terms.rules
        if rules == "classic":
            pool[1:] += TYPICAL_OFFSET * classic_noise_scale(pool[1])
            pool = np.array([with_classic_noise(scenarios, self._rng) for scenarios in pool])
        settlement = settle(rules, pool, truth, self._rng)
        assert settlement is not None
        edge.observe(self._context.ledger.edit(horizon), settlement.skill[0], 1, overlap=2, weight=SHADOW_WEIGHT)

    async def _rivals(self, horizon: Horizon, placed: PlacedForecast) -> tuple[Distribution, int] | None:
        """The others' scenarios as one distribution, and how many others there are."""
        blur = classic_noise_scale(placed.scenarios) * NOISE_REACH if self._context.terms.rules == "classic" else 0.0
        # Asking on both sides of each quantile shows whether the others stand exactly on it.
        quantiles = np.unique(placed.forecast.quantiles(_LEVELS))
        margin = 1e-10 * np.abs(quantiles) + 1e-300 + 2 * blur
        probes = np.sort(np.concatenate([quantiles - margin, quantiles + margin]))
        crowd = await self._fetch(horizon, probes)
        return _without_us(crowd, probes, placed) if crowd else None

    async def _fetch(self, horizon: Horizon, probes: Floats) -> Crowd | None:
        try:
            return await self._context.exchange.crowd(horizon, probes)
        except ExchangeError as error:
            self._context.events.fault("request_failed", str(horizon), error)
            return None


def _without_us(crowd: Crowd, probes: Floats, placed: PlacedForecast) -> tuple[Distribution, int] | None:
    """The other players' distribution and their number, with our own submission subtracted from the CDF."""
    others = crowd.players - placed.submitted
    if others < 1:
        return None
    ours = np.sort(placed.scenarios).searchsorted(probes, side="right") / len(placed.scenarios) * placed.submitted
    shares = np.maximum.accumulate(((crowd.players * crowd.shares - ours) / others).clip(0, 1))
    beyond = probes[-1] - probes[0] + 1e-3 * abs(probes[0])
    values = np.concatenate([[probes[0] - beyond], probes, [probes[-1] + beyond]])
    return Distribution(values, np.concatenate([[0], shares, [1]])), others


def _scenarios_of(theirs: Distribution, placed: PlacedForecast) -> Floats:
    """A rival's likely scenarios. Rivals who stand exactly on some probes are taken to know the whole grid."""
    exact = theirs.levels[2:-1:2] - theirs.levels[1:-1:2]
    grid = placed.forecast.grid if exact.sum() > 0.02 else Grid()
    return Forecast(placed.forecast.delay, theirs, grid).scenarios(len(placed.scenarios))


def _presence(state: HorizonState, placed: PlacedForecast, theirs: Distribution) -> Floats:
    """The crowd's density relative to ours, in each band of our forecast and on its repeated values."""
    ours, blur = placed.forecast, 2.5 * NOISE_REACH * classic_noise_scale(placed.scenarios)
    presence = state.crowd.presence.copy()
    unplaced = ours.scenarios(len(placed.scenarios))
    borders = unplaced[np.linspace(0, len(unplaced) - 1, BANDS + 1).astype(int)]
    for band in range(BANDS):
        low, high = borders[band] - blur, borders[band + 1] + blur
        presence[band] = (theirs.cdf(high) - theirs.cdf(low)) / np.mean((unplaced >= low) & (unplaced <= high))
    values, counts = np.unique(unplaced, return_counts=True)
    middle = np.isin(values, ours.quantiles(_LEVELS)) & (counts > 2)
    if middle.any():
        on_atoms = sum(theirs.cdf(value + blur) - theirs.cdf(value - blur) for value in values[middle])
        presence[BANDS] = on_atoms * len(unplaced) / counts[middle].sum()
    return presence.clip(0.02, 5)
