"""The replies that show the community's forecast of a stream, with who made it and how old it is."""

import bisect
from typing import Any

import numpy as np

from crawler.exchange.embedded.community import community_scenarios
from crawler.exchange.embedded.engine import Engine
from crawler.exchange.embedded.state import PoolEntry, Stream
from crawler.game.percentile import z_score
from strategies.compiled import Floats


def stream_forecast(engine: Engine, stream: Stream, levels: Floats, with_house: bool) -> dict[str, Any]:
    """The reply of /forecast. A forecast that only the built-in players made is shown only `with_house`."""
    horizons = [_horizon_forecast(engine, stream, delay, levels, with_house) for delay in stream.pools]
    newest = {"time": stream.times[-1], "age": _age(engine, stream.times[-1]), "value": stream.values[-1]}
    return {"name": stream.name, **newest, "horizons": horizons}


def provenance(engine: Engine, stream: Stream, delay: int) -> dict[str, Any]:
    """The `origin` of a horizon's newest forecast, and the `age` and `points_since` of its oldest submission."""
    entries = _counted(engine, stream.pools[delay].newest)
    # The quarantine is counted from the whole second in which the submission came.
    made_at = min(entry.live_at for entry in entries) - delay
    points_since = len(stream.times) - bisect.bisect_left(stream.times, made_at + 1)
    return {"origin": _origin(engine, entries), "age": _age(engine, made_at), "points_since": points_since}


def _horizon_forecast(engine: Engine, stream: Stream, delay: int, levels: Floats, with_house: bool) -> dict[str, Any]:
    def shown(entries: dict[str, PoolEntry]) -> list[PoolEntry]:
        counted = _counted(engine, entries)
        return counted if with_house or _origin(engine, counted) != "house" else []

    pool = stream.pools[delay]
    reply: dict[str, Any] = {
        "delay": delay,
        "players": 0,
        "origin": None,
        "age": None,
        "points_since": None,
        "quantiles": None,
    }
    if shown(pool.newest):
        submissions = community_scenarios(engine, pool.newest)
        found = np.quantile(np.concatenate(submissions), levels, method="inverted_cdf")
        quantiles = dict(zip(map(str, levels.tolist()), found.tolist(), strict=True))
        reply |= {"players": len(submissions), "quantiles": quantiles} | provenance(engine, stream, delay)
    level = stream.percentiles.get(delay) if shown(pool.live) else None
    return reply | {"percentile": level, "z": level and z_score(level)}


def _counted(engine: Engine, entries: dict[str, PoolEntry]) -> list[PoolEntry]:
    """The entries whose scenarios make up the community's forecast."""
    counted = set(map(id, community_scenarios(engine, entries)))
    return [entry for entry in entries.values() if id(entry.scenarios) in counted]


def _origin(engine: Engine, entries: list[PoolEntry]) -> str:
    built_in = [engine.players[entry.code].built_in for entry in entries]
    return "house" if all(built_in) else "mixed" if any(built_in) else "players"


def _age(engine: Engine, time: float) -> float:
    return round(float(engine.clock.now() - time), 1)
