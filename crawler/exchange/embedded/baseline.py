"""The sponsor's baseline: a cheap submission on every stream, so that a lone player has someone to beat."""

import numpy as np

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.embedded.state import Stream
from strategies.compiled import Floats

CODE, NAME = "baseline", "Sponsor's baseline"
REFRESH_PROBABILITY = 1 / 20
MAX_POINTS = 226
RECENCY_DECAY = 0.005
CLASSIC_JITTER = 0.005


class BaselineRival:
    """A built-in player that enters every horizon, and resubmits after a random few of the arrivals."""

    def __init__(self, engine: Engine, rng: np.random.Generator) -> None:
        self._engine, self._rng = engine, rng
        engine.join(CODE, NAME, built_in=True)
        engine.on_arrival.append(self._on_arrival)

    def _on_arrival(self, stream: Stream) -> None:
        if self._engine.is_discovered(stream):
            return
        for pool in stream.pools.values():
            if CODE not in pool.newest or self._rng.random() < REFRESH_PROBABILITY:
                self._engine.submit(CODE, pool.horizon, self._sample(stream.newest_points(MAX_POINTS)[1]))

    def _sample(self, values: Floats) -> Floats:
        """Resample the recent values, or their steps where the series looks like a walk."""
        steps = np.diff(values)
        candidates = values[-1] + steps if len(steps) > 5 and steps.var() < values.var() else values
        weights = np.exp(RECENCY_DECAY * np.arange(len(candidates)))
        scenarios = self._rng.choice(candidates, self._engine.terms.scenarios, p=weights / weights.sum())
        if self._engine.terms.rules == "classic":
            scenarios += CLASSIC_JITTER * self._rng.standard_normal(len(scenarios))
        return scenarios
