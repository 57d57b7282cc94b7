"""The arena's HTTP API."""

import math
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import orjson
from pydantic import TypeAdapter

from crawler.config.contests import ArenaSettings
from crawler.contests.ts_arena.rounds import LEVELS, MEDIAN, Round
from crawler.exchange.feeds.feed import FeedError
from crawler.exchange.feeds.tokens import read_token
from crawler.exchange.interface import Refused
from crawler.exchange.remote.retrying import LARGE_REPLY, MAX_ATTEMPTS, Result, RetryingClient, sanitized
from crawler.exchange.wire import Request, Response, Transport
from crawler.files import Recording
from crawler.forecasting.history import usable_points
from crawler.forecasting.targets import MAX_TARGETS
from crawler.runtime.clock import Clock
from strategies.compiled import Floats

KEY_HEADER = "X-API-Key"
PREFIX = "/api/v1"
TIMEOUT_SECONDS = 60.0
_DURATION = TypeAdapter(timedelta)


class Receipt(NamedTuple):
    """The reply to an upload. Its status is 201 even if nothing was stored."""

    is_whole: bool
    """Whether it reports success, and as many new points as were sent."""
    errors: list[str]
    refused: set[str]
    """The series that the errors name, or all if one names none."""


class ArenaClient:
    """The arena's routes, for one model. Every method may raise ExchangeError, whose message never holds the key."""

    def __init__(self, settings: ArenaSettings, transport: Transport, clock: Clock, rng: np.random.Generator) -> None:
        self._model, self._prefix = settings.model, "" if settings.url.endswith(PREFIX) else PREFIX
        self._transport = _KeyedTransport(transport, settings)
        self._http = RetryingClient(self._transport, clock, rng, TIMEOUT_SECONDS)

    async def open_rounds(self) -> tuple[list[Round], list[str]]:
        """The rounds in registration, the first to close first, and the ids of those that cannot be read."""
        return await self._call("challenge/rounds?status=registration", _read_rounds)

    async def context(self, round_id: int) -> list[Recording]:
        """The round's series. There are none until the arena has prepared it."""
        return await self._call(f"challenge/rounds/{round_id}/context-data", lambda reply: _read_series(reply, "data"))

    async def outcomes(self, round_id: int) -> list[Recording]:
        """The points in the round's span so far, as their sources gave them: there may be several to a step."""
        path = f"challenge/rounds/{round_id}/data"
        return await self._call(path, lambda reply: _read_series(reply["series_data"], "actuals"), attempts=1)

    async def upload(self, round: Round, quantiles: Mapping[str, Floats]) -> Receipt:
        """Send forecasts, once. The arena keeps the first that it gets of each point, and ignores a repeat."""
        stamps, keys = [datetime.fromtimestamp(time, UTC) for time in round.times()], [*map(str, LEVELS)]

        def points(rows: Floats) -> list[dict[str, Any]]:
            return [
                {"ts": stamp, "value": row[MEDIAN], "probabilistic_values": dict(zip(keys, row, strict=True))}
                for stamp, row in zip(stamps, rows.tolist(), strict=True)
            ]

        def read(reply: Any) -> Receipt:
            errors = [self._transport.without_key(str(error)) for error in reply.get("errors") or []]
            named = [{name for name in quantiles if f"'{name}'" in each or f"({name})" in each} for each in errors]
            is_whole = reply["success"] is True and reply["forecasts_inserted"] == round.steps * len(quantiles)
            return Receipt(is_whole, [*map(sanitized, errors)], {name for each in named for name in each or quantiles})

        series = [{"challenge_series_name": name, "forecasts": points(rows)} for name, rows in quantiles.items()]
        body = {"round_id": round.id, "model_name": self._model, "forecasts": series}
        return await self._call("forecasts/upload", read, body, attempts=1)

    async def register_model(self) -> bool:
        """Register the model unless the key's user has it already, and say whether it was new."""
        if self._model in await self._call("models/", lambda models: [each["name"] for each in models]):
            return False
        await self._call("models/register", dict, {"name": self._model}, attempts=1)
        return True

    async def _call(
        self, path: str, read: Callable[[Any], Result], body: object = None, attempts: int = MAX_ATTEMPTS
    ) -> Result:
        request = Request("GET", f"{self._prefix}/{path}")
        if body is not None:
            request = Request("POST", request.target, orjson.dumps(body), "application/json")
        return await self._http.call(request, read, max_bytes=LARGE_REPLY, attempts=attempts)


class _KeyedTransport:
    """A transport that adds the API key as it is now, and blanks it out of a refusal that repeats it."""

    def __init__(self, transport: Transport, settings: ArenaSettings) -> None:
        self._transport, self._source, self._key = transport, settings.token, ""

    async def send(self, request: Request, max_bytes: int) -> Response:
        try:
            self._key = read_token(self._source)
        except FeedError as error:
            raise Refused(str(error)) from None
        response = await self._transport.send(request._replace(key=self._key), max_bytes)
        if response.status < 300:
            return response
        return response._replace(body=self.without_key(response.body.decode(errors="replace")).encode())

    def without_key(self, text: str) -> str:
        return text.replace(self._key, "<hidden>")


def _read_rounds(listed: Any) -> tuple[list[Round], list[str]]:
    if not isinstance(listed, list):
        raise TypeError("not a list")
    rounds, unreadable = [], []
    for each in listed:
        try:
            rounds.append(_read_round(each))
        except (ValueError, TypeError, LookupError, ArithmeticError):
            unreadable.append(sanitized(each["id"]))
    return sorted(rounds, key=lambda each: each.closes), unreadable


def _read_round(given: Any) -> Round:
    interval, horizon = (_DURATION.validate_python(given[key]).total_seconds() for key in ("frequency", "horizon"))
    steps = int(horizon / interval)
    if not (interval > 0 and 1 <= steps <= MAX_TARGETS and 0 <= int(given["id"]) < 2**63):
        raise ValueError("out of range")
    closes, start = _epoch(given["registration_end"]), _epoch(given["start_time"])
    return Round(int(given["id"]), sanitized(given["name"]), closes, start, interval, steps)


def _read_series(listed: Any, key: str) -> list[Recording]:
    """The series that have any usable point under `key`."""
    found = []
    for each in listed:
        times = np.array([_epoch(point["ts"]) for point in each[key]], float)
        times, values, _ = usable_points(times, np.array([point["value"] for point in each[key]], float), -math.inf)
        if len(times):
            found.append(Recording(_name(each["challenge_series_name"]), times, values))
    return found


def _epoch(stamp: str) -> float:
    """The epoch seconds of an ISO time. The arena takes one without a zone for UTC."""
    time = datetime.fromisoformat(stamp)
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def _name(given: str) -> str:
    if not given.isprintable():
        raise ValueError("not a name")
    return given
