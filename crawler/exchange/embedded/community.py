"""The percentile of each arrival in the players' combined forecast, and the surprises and z-streams that follow."""

import itertools
from collections.abc import Sequence

import numpy as np

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.embedded.state import PoolEntry, Stream
from crawler.exchange.surprises import log_surprise
from crawler.game.names import is_plain_name, is_valid_name, stem_of, z_name
from crawler.game.percentile import percentile, z_score
from strategies.compiled import Floats
from strategies.morton import fold

MAX_IN_GROUP = {2: 12, 3: 5}
"""A larger group has no z-streams of that dimension: there would be too many."""
BUDGET_SHARE = 0.1
WARM_UP_POINTS = 30


def community_scenarios(engine: Engine, entries: dict[str, PoolEntry]) -> list[Floats]:
    """The submissions that make up the community's forecast.

    The built-in rivals are weak on purpose, and would spoil the calibration of anyone who beats them. So they count
    only while nobody else plays, or under the classic rules, which promise no calibration.
    """
    everyone = {code: entry.scenarios for code, entry in entries.items() if entry.scenarios is not None}
    external = [scenarios for code, scenarios in everyone.items() if not engine.players[code].built_in]
    return external if external and engine.terms.rules == "nearest" else list(everyone.values())


def _is_warmed_up(stream: Stream, delay: int) -> bool:
    """Whether the live forecasts were made from enough points for a surprise to mean something."""
    first = WARM_UP_POINTS
    return len(stream.times) > first and stream.times[first - 1] + delay < stream.times[-1]


class PercentilePublisher:
    """A listener that computes each new point's percentiles, logs surprises and publishes z-streams."""

    def __init__(self, engine: Engine, rng: np.random.Generator, z_streams: bool) -> None:
        self._engine, self._rng, self._z_streams = engine, rng, z_streams
        engine.on_publication.append(self._on_publication)

    def _on_publication(self, published: Sequence[Stream]) -> None:
        engine = self._engine
        parents = [stream for stream in published if not engine.is_discovered(stream) and is_plain_name(stream.name)]
        for stream in parents:
            self._compute_percentiles(stream)
        if not engine.settings.z_streams:
            parents = [stream for stream in parents if stream.name not in engine.ungrouped]
        if self._z_streams and parents:
            parents.sort(key=lambda stream: stem_of(stream.name))
            delays = engine.terms.delays
            for delay in sorted({delays[0], delays[-1]}):
                known = [each for each in parents if delay in each.percentiles and each.name.endswith(".json")]
                for dim in (1, *(dim for dim, limit in MAX_IN_GROUP.items() if len(parents) <= limit)):
                    for group in itertools.combinations(known, dim):
                        self._publish_z_stream(group, delay)

    def _compute_percentiles(self, stream: Stream) -> None:
        engine, value = self._engine, stream.values[-1]
        stream.percentiles = {}
        for delay, pool in stream.pools.items():
            if submissions := community_scenarios(engine, pool.live):
                level, drawn = percentile(engine.terms.rules, submissions, value, self._rng.random())
                stream.percentiles[delay] = level
                if delay == engine.terms.delays[0] and _is_warmed_up(stream, delay):
                    threshold = engine.settings.surprise_threshold
                    log_surprise(threshold, pool.horizon, z_score(level), value=value, tied=drawn)

    def _publish_z_stream(self, group: Sequence[Stream], delay: int) -> None:
        engine, name = self._engine, z_name([stream.name for stream in group], delay)
        derived = engine.streams.get(name)
        if derived is None and is_valid_name(name) and not engine.is_full():
            derived = engine.open_stream(name, group[0].owner)
        if derived is not None and derived.owner == group[0].owner:
            derived.budget = BUDGET_SHARE * sum(stream.budget for stream in group) / len(group)
            levels = [stream.percentiles[delay] for stream in group]
            z = z_score(levels[0]) if len(group) == 1 else float(fold(levels))
            engine.publish(derived, z, max(stream.times[-1] for stream in group))
