"""The sampler of the official `microprediction` crawler, playing as a rival."""

import contextlib
import functools
import importlib
import io
import random
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.embedded.state import Stream
from crawler.exchange.interface import Refused
from crawler.game.names import Horizon
from crawler.runtime.jobs import Job
from crawler.runtime.workers import Workers
from strategies.compiled import Floats
from strategies.official_package import patch_official_package
from strategies.z_streams import z_dimension

CODE, NAME = "official", "Official sampler"
MIN_POINTS, MAX_POINTS = 25, 1000  # as the official crawler has them
Z_STREAM_PROBABILITY = 1 / 20  # likewise
MAX_BATCH = 16
BATCH_SECONDS = 60

_Points = tuple[str, Floats, Floats]


class OfficialRival:
    """A built-in player that has `workers` run the official sampler. When behind, it skips to the newest points."""

    def __init__(self, engine: Engine, workers: Workers, rng: np.random.Generator) -> None:
        self._engine, self._workers, self._rng = engine, workers, rng
        self._waiting: dict[str, None] = {}
        engine.join(CODE, NAME, built_in=True)
        engine.on_arrival.append(self._on_arrival)

    def job(self) -> Job:
        return Job("official_rival", self._play, 0.25, due=lambda: -np.inf if self._waiting else np.inf)

    def _on_arrival(self, stream: Stream) -> None:
        engine, facts = self._engine, self._engine.facts.get(stream.name)
        # It takes far more CPU than the crawler, so it plays a user's feeds only if it was asked for.
        if facts and facts.feed and (facts.is_discovered or "rivals" not in engine.settings.model_fields_set):
            return
        entered_z_stream = z_dimension(stream.name) and CODE in stream.pools[self._engine.terms.delays[0]].newest
        if len(stream.times) >= MIN_POINTS and not (entered_z_stream and self._rng.random() > Z_STREAM_PROBABILITY):
            self._waiting[stream.name] = None

    async def _play(self) -> None:
        batch: list[_Points] = []
        while self._waiting and len(batch) < MAX_BATCH:
            del self._waiting[name := next(iter(self._waiting))]
            if name in self._engine.streams:
                batch.append((name, *self._engine.streams[name].newest_points(MAX_POINTS)))
        if not batch:
            return
        terms, seed = self._engine.terms, int(self._rng.integers(2**32))
        answers = await self._workers.run(BATCH_SECONDS, _sample_all, batch, terms.delays, terms.scenarios, seed)
        for horizon, scenarios in answers:
            # A rival that cannot play a stream sits it out.
            with contextlib.suppress(Refused):
                self._engine.submit(CODE, horizon, scenarios)


def official_scenarios(name: str, times: Floats, values: Floats, delay: int, count: int) -> Floats:
    """The scenarios that the official crawler would submit. It draws on the global random generators."""
    samplers = _import_samplers()
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        scenarios = samplers.fox_sample(values[::-1].tolist(), times[::-1].tolist(), delay, count, name)
    return np.array(scenarios, float)


@functools.cache
def _import_samplers() -> ModuleType:
    # One of the package's dependencies would load pandas, 65 MB, merely because it is installed.
    modules: dict[str, Any] = sys.modules
    modules.setdefault("pandas", None)
    try:
        patch_official_package()
        return importlib.import_module("microprediction.samplers")
    finally:
        if modules["pandas"] is None:
            del modules["pandas"]


def _sample_all(batch: list[_Points], delays: Sequence[int], count: int, seed: int) -> list[tuple[Horizon, Floats]]:
    random.seed(seed)
    np.random.seed(seed)
    answers = []
    for name, times, values in batch:
        for delay in delays:
            with contextlib.suppress(ArithmeticError, LookupError, ValueError):
                answers.append((Horizon(name, delay), official_scenarios(name, times, values, delay, count)))
    return answers
