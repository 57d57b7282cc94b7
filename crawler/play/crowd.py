"""Looks at the crowd's CDF now and then: to place scenarios against it, and to play in the shadow."""

import asyncio

import numpy as np

from crawler.exchange.interface import Crowd, ExchangeError
from crawler.forecasting.arrivals import LATENCY
from crawler.game.forecast import Forecast
from crawler.game.grid import Grid
from crawler.game.names import Horizon
from crawler.game.placement.crowd import BANDS, CrowdShape
from crawler.game.settlement import classic_noise_scale, settle, with_classic_noise
from crawler.play import edge
from crawler.play.context import Context
from crawler.play.standing import Bid, HorizonState, Shadow
from crawler.runtime.jobs import TaskSet
from strategies import Distribution, Series
from strategies.compiled import Floats

POINTS_BETWEEN_LOOKS = 32
MAX_PAUSE = 20.0
SHADOWS_AT_ONCE = 4
SHADOW_TRUST = 0.7
"""The crowd is rebuilt from a few points of its CDF, so a shadow's pay is less telling than real pay."""
NOISE_REACH, USUAL_LIFT = 6.0, 1.5
_LEVELS = np.array([0.003, 0.02, *np.arange(1, 4 * BANDS) / (4 * BANDS), 0.98, 0.997])


class CrowdEstimator:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._rng = np.random.default_rng(context.plan.seed)
        self._looks = TaskSet()

    def look_soon(self, horizon: Horizon, standing: HorizonState, bid: Bid, period: float) -> None:
        """Compare a bid with the crowd between two points: the others have answered this one, and not the next."""
        if bid.submitted:
            wait = period * min(4 * (1 + standing.looks), POINTS_BETWEEN_LOOKS)
        else:
            wait = max(horizon.delay / SHADOWS_AT_ONCE, period / 2)
        standing.next_look = self._context.clock.now() + wait
        self._looks.start(self._look(horizon, standing, bid, min(period / 2, MAX_PAUSE)))

    async def _look(self, horizon: Horizon, standing: HorizonState, bid: Bid, pause: float) -> None:
        await asyncio.sleep(pause / self._context.clock.speed)
        if rivals := await self._rivals(horizon, bid):
            distribution, count = rivals
            if self._context.terms.rules == "classic":
                standing.looks += 1
                standing.crowd = _revised(standing, bid, distribution, count)
            if not bid.submitted:
                theirs = _scenarios_of(distribution, bid)
                pool = np.array([bid.scenarios, *[theirs] * min(count, 16)])
                standing.shadows += (Shadow(bid.made_at + LATENCY + horizon.delay, pool),)

    def settle_shadows(self, horizon: Horizon, standing: HorizonState, series: Series) -> None:
        while standing.shadows and standing.shadows[0].live_at <= series.times[-1]:
            shadow, standing.shadows = standing.shadows[0], standing.shadows[1:]
            self._settle(horizon, shadow.pool, series.values[series.times.searchsorted(shadow.live_at)])

    def _settle(self, horizon: Horizon, pool: Floats, truth: float) -> None:
        rules = self._context.terms.rules
        if rules == "classic":
            pool[1:] += USUAL_LIFT * classic_noise_scale(pool[1])
            pool = np.array([with_classic_noise(scenarios, self._rng) for scenarios in pool])
        settlement = settle(rules, pool, truth, self._rng)
        assert settlement is not None
        edge.observe(self._context.ledger.edit(horizon), settlement.skill[0], 1, overlap=2, weight=SHADOW_TRUST)

    async def _rivals(self, horizon: Horizon, bid: Bid) -> tuple[Distribution, int] | None:
        """The others' scenarios as one distribution, and how many others there are."""
        blur = classic_noise_scale(bid.scenarios) * NOISE_REACH if self._context.terms.rules == "classic" else 0.0
        # Asking on both sides of each quantile shows whether the others stand exactly on it.
        quantiles = np.unique(bid.forecast.quantiles(_LEVELS))
        margin = 1e-10 * np.abs(quantiles) + 1e-300 + 2 * blur
        asked = np.sort(np.concatenate([quantiles - margin, quantiles + margin]))
        try:
            crowd = await self._context.exchange.crowd(horizon, asked)
        except ExchangeError as error:
            self._context.events.fault("request_failed", str(horizon), error)
            return None
        return _without_us(crowd, asked, bid) if crowd else None


def _without_us(crowd: Crowd, asked: Floats, bid: Bid) -> tuple[Distribution, int] | None:
    others = crowd.players - bid.submitted
    if others < 1:
        return None
    ours = np.sort(bid.scenarios).searchsorted(asked, side="right") / len(bid.scenarios) * bid.submitted
    shares = np.maximum.accumulate(((crowd.players * crowd.shares - ours) / others).clip(0, 1))
    beyond = asked[-1] - asked[0] + 1e-3 * abs(asked[0])
    values = np.concatenate([[asked[0] - beyond], asked, [asked[-1] + beyond]])
    return Distribution(values, np.concatenate([[0], shares, [1]])), others


def _scenarios_of(theirs: Distribution, bid: Bid) -> Floats:
    """Players who stand exactly on some of the values asked about are taken to know the whole grid."""
    exact = theirs.levels[2:-1:2] - theirs.levels[1:-1:2]
    grid = bid.forecast.grid if exact.sum() > 0.02 else Grid()
    return Forecast(bid.forecast.delay, theirs, grid).scenarios(len(bid.scenarios))


def _revised(standing: HorizonState, bid: Bid, theirs: Distribution, rivals: int) -> CrowdShape:
    """The crowd's shape, moved towards this sight of it."""
    ours, blur = bid.forecast, 2.5 * NOISE_REACH * classic_noise_scale(bid.scenarios)
    seen = standing.crowd.presence.copy()
    honest = ours.scenarios(len(bid.scenarios))
    borders = honest[np.linspace(0, len(honest) - 1, BANDS + 1).astype(int)]
    for band in range(BANDS):
        low, high = borders[band] - blur, borders[band + 1] + blur
        seen[band] = (theirs.cdf(high) - theirs.cdf(low)) / np.mean((honest >= low) & (honest <= high))
    values, counts = np.unique(honest, return_counts=True)
    middle = np.isin(values, ours.quantiles(_LEVELS)) & (counts > 2)
    if middle.any():
        on_atoms = sum(theirs.cdf(value + blur) - theirs.cdf(value - blur) for value in values[middle])
        seen[BANDS] = on_atoms * len(honest) / counts[middle].sum()
    rate = max(1 / (1 + standing.looks), 0.15)
    return CrowdShape(float(rivals), standing.crowd.presence + rate * (seen.clip(0.02, 5) - standing.crowd.presence))
