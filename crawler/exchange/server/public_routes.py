"""The routes that show the same to every reader."""

import bisect
import math
from typing import Any

import numpy as np

from crawler.exchange.embedded.community import community_scenarios
from crawler.exchange.embedded.engine import Engine
from crawler.exchange.embedded.state import Stream
from crawler.exchange.server.call import ApiCall, HttpError
from crawler.exchange.server.forecasts import provenance, stream_forecast
from crawler.exchange.wire import EMPTY_CDF
from crawler.game.keys import animal_of
from crawler.game.names import Horizon
from crawler.game.percentile import shares_at
from strategies.compiled import Floats

BUILT_IN_SPONSOR = "Forecast Exchange"
"""The official crawler skips a sponsor whose name has fewer than 12 letters."""
DEFAULT_COUNT, SUMMARY_COUNT = 1000, 5
LEVELS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
MAX_VALUES = 2000


class PublicRoutes:
    """The handlers for streams, points, CDFs and leaderboards."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def sponsors(self, call: ApiCall) -> dict[str, str]:
        # The official crawler reads a key's difficulty from this name, so a name from `admit` will not do.
        names = {code: animal_of(code) or player.name for code, player in self._engine.players.items()}
        return {name: names.get(stream.owner, BUILT_IN_SPONSOR) for name, stream in self._engine.streams.items()}

    def budgets(self, call: ApiCall) -> dict[str, float]:
        return descending({name: stream.budget for name, stream in self._engine.streams.items()})

    def leaderboard(self, call: ApiCall) -> dict[str, float]:
        return self._board(call.subject or None, call.integer("delay", 0) or None)

    def lagged(self, call: ApiCall) -> list[tuple[float, float]]:
        stream = self._engine.streams.get(call.subject)
        first = -(call.integer("count", 0) or DEFAULT_COUNT) - 1
        return list(zip(stream.times[first:], stream.values[first:], strict=True))[::-1] if stream else []

    def live(self, call: ApiCall) -> Any:
        *prefixes, name = call.subject.split("::")
        stream = self._engine.streams.get(name)
        match prefixes:
            case []:
                return repr(stream.values[-1]) if stream and stream.values else None
            case ["lagged_values"]:
                return stream.values[: -DEFAULT_COUNT - 1 : -1].tolist() if stream else []
            case ["lagged_times"]:
                return stream.times[: -DEFAULT_COUNT - 1 : -1].tolist() if stream else []
            case ["delayed", delay] if delay.isdecimal():
                return self._delayed(stream, float(delay)) if stream else math.nan
            case ["summary"]:
                return self._summary(stream) if stream else None
        raise HttpError(404, "there is no such route")

    def cdf(self, call: ApiCall) -> dict[str, Any]:
        values, horizon = _cdf_arguments(call)
        known = horizon.stream in self._engine.streams
        submissions = community_scenarios(self._engine, self._engine.pool(horizon).newest) if known else []
        if not submissions:
            return EMPTY_CDF
        shares = {"x": values.tolist(), "y": shares_at(submissions, values).tolist()}
        return shares | provenance(self._engine, self._engine.streams[horizon.stream], horizon.delay)

    def crowd(self, call: ApiCall) -> dict[str, Any] | None:
        values, horizon = _cdf_arguments(call)
        crowd = self._engine.crowd(horizon, values)
        return crowd and {"x": values.tolist(), "y": crowd.shares.tolist(), "players": crowd.players}

    def forecast(self, call: ApiCall) -> dict[str, Any]:
        stream = self._engine.streams.get(call.subject)
        if stream is None or not stream.values:
            raise HttpError(404, "there is no such stream; /budgets lists them")
        levels = call.numbers("levels") if "levels" in call.parameters else np.array(LEVELS)
        if len(levels) > MAX_VALUES or levels.min() < 0 or levels.max() > 1:
            raise HttpError(400, f"`levels` are at most {MAX_VALUES:,} numbers between 0 and 1")
        return stream_forecast(self._engine, stream, levels, call.flag("house"))

    def _board(self, stream: str | None, delay: int | None) -> dict[str, float]:
        board: dict[str, float] = {}
        for player, total in self._engine.leaderboard(stream, delay):
            # Easy keys often share an animal.
            board[f"{player.name} ({player.code[-6:]})" if player.name in board else player.name] = total
        return board

    def _delayed(self, stream: Stream, delay: float) -> float:
        after = bisect.bisect_right(stream.times, self._engine.clock.now() - delay)
        return stream.values[after - 1] if after else math.nan

    def _summary(self, stream: Stream) -> dict[str, Any]:
        name = stream.name
        summary: dict[str, Any] = {
            name: repr(stream.values[-1]) if stream.values else None,
            f"lagged_values::{name}": stream.values[: -SUMMARY_COUNT - 1 : -1].tolist(),
            f"lagged_times::{name}": stream.times[: -SUMMARY_COUNT - 1 : -1].tolist(),
            f"leaderboard::{name}": self._board(name, None),
        }
        for delay in stream.pools:
            summary[f"delay_{delay}"] = {
                f"leaderboard::{delay}::{name}": self._board(name, delay),
                f"delayed::{delay}::{name}": self._delayed(stream, delay),
            }
        return summary


def descending(numbers: dict[Any, float]) -> dict[str, float]:
    return {str(name): numbers[name] for name in sorted(numbers, key=numbers.__getitem__, reverse=True)}


def _cdf_arguments(call: ApiCall) -> tuple[Floats, Horizon]:
    values = call.numbers("values")
    if len(values) > MAX_VALUES:
        raise HttpError(400, f"`values` are at most {MAX_VALUES:,} numbers")
    return np.sort(values), Horizon(call.subject, call.integer("delay"))
