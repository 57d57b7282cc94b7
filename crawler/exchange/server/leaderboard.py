"""The leaderboard page: one self-contained document, with no script."""

import math
import sqlite3
import time
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.embedded.state import Stream
from crawler.exchange.server.accuracy import read_relative_crps
from crawler.exchange.server.call import ApiCall
from crawler.exchange.server.forecasts import stream_forecast
from crawler.exchange.server.standings import read_standings
from crawler.exchange.wire import Response
from crawler.game.names import is_plain_name
from crawler.runtime.text import duration

LINES = 8
STREAMS_PER_PAGE = 24
RECENT_POINTS = 60
LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
MIN_CACHE_SECONDS = 5.0
MAX_SHARE_OF_TIME = 0.02
"""The standings are worked out rarely enough to take no more of the server's time than this."""

_HEADERS = {"Content-Type": "text/html; charset=utf-8", "Cache-Control": "no-store"}
LOG_IN = Response(
    401,
    b"<!doctype html><title>Log in</title><p>This exchange is private. Reload, and give your key as the password.",
    _HEADERS | {"WWW-Authenticate": 'Basic realm="Give your key as the password, with any user name"'},
)


class LeaderboardPage:
    """The handler for the page, which keeps what it has drawn for some seconds."""

    def __init__(self, engine: Engine, connection: sqlite3.Connection) -> None:
        self._engine, self._connection = engine, connection
        self._expires_at = -math.inf
        self._overview: dict[str, Any] = {}
        self._pages: dict[int, Response] = {}

    def serve(self, call: ApiCall) -> Response:
        if (now := self._engine.clock.now()) >= self._expires_at:
            started = time.process_time()
            self._overview, self._pages = overview(self._engine, self._connection), {}
            self._expires_at = now + max(MIN_CACHE_SECONDS, (time.process_time() - started) / MAX_SHARE_OF_TIME)
        names = self._overview["names"]
        pages = max(math.ceil(len(names) / STREAMS_PER_PAGE), 1)
        page = min(max(call.integer("page", 1), 1), pages)
        if page not in self._pages:
            shown = names[(page - 1) * STREAMS_PER_PAGE : page * STREAMS_PER_PAGE]
            text = render(self._engine, self._overview, shown, page=page, pages=pages)
            self._pages[page] = Response(200, text.encode(), _HEADERS)
        return self._pages[page]


def overview(engine: Engine, connection: sqlite3.Connection) -> dict[str, Any]:
    """What every page shows: the standings, their chart, and the `names` of the streams, z-streams last."""
    now, relative_crps = engine.clock.now(), read_relative_crps(connection)
    ranked = sorted((each for each in engine.players.values() if each.earnings), key=lambda each: -each.winnings)
    standings = [
        {
            "player": player,
            "settlements": sum(each.settlements for each in player.earnings.values()),
            "relative_crps": relative_crps.get(player.code),
        }
        for player in ranked
    ]
    lines = [np.array([*read_standings(connection, each.code), (now, each.winnings)]) for each in ranked[:LINES]]
    return {
        "time": now,
        "standings": standings,
        "chart": _standings_chart(lines) if any(len(line) > 1 for line in lines) else None,
        "names": sorted(engine.streams, key=lambda name: (not is_plain_name(name), name)),
    }


def render(engine: Engine, overview: dict[str, Any], shown: list[str], page: int = 0, pages: int = 0) -> str:
    """The page, with the streams whose names are `shown`. One with a number is live, and reloads itself."""
    streams = (stream for name in shown if (stream := engine.streams.get(name)) and stream.values)
    cards = [_stream_card(engine, stream) for stream in streams]
    return _template().render(overview, rules=engine.terms.rules, cards=cards, page=page, pages=pages)


def _standings_chart(lines: list[np.ndarray]) -> dict[str, Any]:
    times, winnings = np.concatenate(lines).T
    low, high = min(winnings.min(), 0), max(winnings.max(), 0)
    across, up = _scale(times.min(), times.max()), _scale(high, low)
    paths = [_path(across(line[:, 0]), up(line[:, 1])) for line in lines]
    return {"paths": paths, "zero": up(0), "low": low, "high": high, "first": times.min(), "last": times.max()}


def _stream_card(engine: Engine, stream: Stream) -> dict[str, Any]:
    forecast, (times, values) = stream_forecast(engine, stream, LEVELS, False), stream.newest_points(RECENT_POINTS)
    horizons = [each for each in forecast["horizons"] if each["quantiles"]]
    quantiles = np.array([[*each["quantiles"].values()] for each in horizons])
    low, high = min(values.min(), quantiles.min(initial=np.inf)), max(values.max(), quantiles.max(initial=-np.inf))
    up = _scale(high, low)
    return forecast | {
        "horizons": [each | {"box": up(row)} for each, row in zip(horizons, quantiles, strict=True)],
        "path": _path(_scale(times[0], times[-1])(times), up(values)),
        "low": low,
        "high": high,
    }


def _scale(first: float, last: float) -> Callable[[Any], Any]:
    """The map from values to a chart's coordinates, which run from 0 at `first` to 100 at `last`."""
    return lambda values: np.round(100 * (values - first) / (last - first) if last != first else 50 + 0 * values, 1)


def _path(across: np.ndarray, up: np.ndarray) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in zip(across.tolist(), up.tolist(), strict=True))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {
        "duration": duration,
        "moment": lambda moment: time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(moment)),
        "number": lambda value: f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.5g}",
    }
    return environment.from_string(files(__package__).joinpath("leaderboard.html").read_text("utf-8"))
