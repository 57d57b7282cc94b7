"""Looks at the crowd's CDF now and then: to place scenarios against it, and to play in the shadow."""

import numpy as np

from crawler.exchange.interface import Crowd, ExchangeError
from crawler.forecasting.arrivals import LATENCY
from crawler.game.names import Horizon
from crawler.game.placement.crowd import BANDS, CrowdShape
from crawler.game.settlement import classic_noise_scale, settle, with_classic_noise
from crawler.play import edge
from crawler.play.context import Context
from crawler.play.standing import Bid, Shadow, Standing
from strategies import Distribution, Series
from strategies.compiled import Floats
from strategies.distribution import even_levels

POINTS_BETWEEN_LOOKS = 32
SHADOWS_AT_ONCE = 4
SHADOW_TRUST = 0.7
"""The crowd is rebuilt from a few points of its CDF, so a shadow's pay is less telling than real pay."""
NOISE_REACH = 6.0
_LEVELS = np.array([0.003, 0.02, *np.arange(1, 4 * BANDS) / (4 * BANDS), 0.98, 0.997])


def wait_between_looks(standing: Standing, delay: int, period: float) -> float:
    if standing.to_compare and not standing.to_compare.submitted:
        return max(delay / SHADOWS_AT_ONCE, period / 2)
    return period * min(4 * (1 + standing.looks), POINTS_BETWEEN_LOOKS)


class Scout:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._rng = np.random.default_rng(context.plan.seed)

    async def report(self, horizon: Horizon, standing: Standing, series: Series) -> None:
        bid, standing.to_compare = standing.to_compare, None
        if bid and (rivals := await self._rivals(horizon, bid)):
            distribution, count = rivals
            if self._context.terms.rules == "classic":
                standing.looks += 1
                standing.crowd = _revised(standing, bid, distribution, count)
            if not bid.submitted:
                theirs = distribution.quantiles(even_levels(len(bid.scenarios)))
                pool = np.array([bid.scenarios, *[theirs] * min(count, 16)])
                standing.shadows += (Shadow(bid.made_at + LATENCY + horizon.delay, pool),)
        while standing.shadows and standing.shadows[0].live_at <= series.times[-1]:
            shadow, standing.shadows = standing.shadows[0], standing.shadows[1:]
            self._settle(horizon, shadow.pool, series.values[series.times.searchsorted(shadow.live_at)])

    def _settle(self, horizon: Horizon, pool: Floats, truth: float) -> None:
        rules = self._context.terms.rules
        if rules == "classic":
            pool[0] = with_classic_noise(pool[0], self._rng)
        settlement = settle(rules, pool, truth, self._rng)
        assert settlement is not None
        edge.observe(self._context.ledger.edit(horizon), settlement.skill[0], 1, overlap=2, trust=SHADOW_TRUST)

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
            self._context.digest.fault("request_failed", str(horizon), error)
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


def _revised(standing: Standing, bid: Bid, theirs: Distribution, rivals: int) -> CrowdShape:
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
