"""HTTP requests to a host, with a rate limit, a deadline and retries."""

import asyncio
import json
import math
from collections.abc import Awaitable, Callable
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from typing import Any, TypeVar

import numpy as np

from crawler.exchange.interface import ExchangeError, Refused
from crawler.exchange.wire import Request, Response, Transport
from crawler.game.keys import without_keys
from crawler.runtime.clock import Clock
from crawler.runtime.rate_limiter import RateLimiter

Result = TypeVar("Result")

DEFAULT_RATE = 20.0
MAX_ATTEMPTS = 4
FIRST_BACKOFF = 0.5
RETRY_SECONDS = 15.0
"""Seconds after which a call is not tried again, by default."""
MAX_RETRY_SECONDS = 45.0
MAX_PAUSE = 3600.0
SMALL_REPLY, LARGE_REPLY = 2**20, 2**25
MAX_CONTAINERS = 2**20
"""The limit on a reply's lists and objects, each of which takes some twenty times more memory once parsed."""


class RetryingClient:
    """An HTTP client that limits its rate, retries transient failures with backoff, and obeys Retry-After."""

    def __init__(self, transport: Transport, clock: Clock, rng: np.random.Generator, timeout: float) -> None:
        self._transport, self._clock, self._rng, self._timeout = transport, clock, rng, timeout
        self.rate = RateLimiter(DEFAULT_RATE)
        self._paused_until = -math.inf

    async def call(
        self,
        request: Request,
        read: Callable[[Any], Result],
        retry_seconds: float = RETRY_SECONDS,
        max_bytes: int = SMALL_REPLY,
        attempts: int = MAX_ATTEMPTS,
    ) -> Result:
        """Send the request and return `read` of the reply's JSON. A reply that it cannot read is retried."""
        return await self.retry(partial(self._attempt, request, read, max_bytes), retry_seconds, attempts)

    async def retry(
        self, attempt: Callable[[], Awaitable[Result]], retry_seconds: float, attempts: int = MAX_ATTEMPTS
    ) -> Result:
        """Make attempts, each within the rate limit, until one succeeds or is refused."""
        now = asyncio.get_running_loop().time
        give_up_at = now() + min(retry_seconds, MAX_RETRY_SECONDS)
        failures = 0
        while True:
            await self._wait_to_send(now, give_up_at)
            try:
                return await attempt()
            except Refused:
                raise
            except ExchangeError:
                backoff = FIRST_BACKOFF * 2**failures * self._rng.uniform(0.5, 1)
                failures += 1
                next_at = max(now() + backoff, self._paused_until) + self.rate.wait(now())
                if failures == attempts or next_at > give_up_at:
                    raise
            await asyncio.sleep(backoff)

    async def _wait_to_send(self, now: Callable[[], float], give_up_at: float) -> None:
        while True:
            while (pause := self._paused_until - now()) > 1e-3:
                if self._paused_until > give_up_at:
                    raise ExchangeError("the host has asked us to wait")
                await asyncio.sleep(pause)
            wait = self.rate.wait(now())
            self.rate.consume(now())
            if wait:
                await asyncio.sleep(wait)
            if self._paused_until - now() <= 1e-3:
                return

    async def send(self, request: Request, max_bytes: int) -> bytes:
        """Send the request once, at once, and return the body of a reply that tells of success."""
        try:
            async with asyncio.timeout(self._timeout):
                response = await self._transport.send(request, max_bytes)
        except TimeoutError:
            raise ExchangeError(f"no whole reply within {self._timeout:g} s") from None
        except OSError as error:
            raise ExchangeError(f"the connection failed ({type(error).__name__})") from None
        if response.status not in (200, 201):
            raise self._failure(response)
        return response.body

    async def _attempt(self, request: Request, read: Callable[[Any], Result], max_bytes: int) -> Result:
        body = await self.send(request, max_bytes)
        if len(body) > SMALL_REPLY and body.count(b"[") + body.count(b"{") > MAX_CONTAINERS:
            raise ExchangeError(f"the reply is over the limit of {MAX_CONTAINERS:,} lists and objects")
        try:
            # Hosts written in Python send NaN, which only this parser takes.
            return read(json.loads(body))
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
            raise ExchangeError("the reply is not the JSON that the protocol describes") from None

    def _failure(self, response: Response) -> ExchangeError:
        status = response.status
        if pause := self._retry_after(response.headers.get("Retry-After", "")):
            self._paused_until = max(self._paused_until, asyncio.get_running_loop().time() + pause)
        if 300 <= status < 400:
            return ExchangeError(f"HTTP {status}: the host redirects; put its new address in `url`")
        try:
            reply = json.loads(response.body[:SMALL_REPLY])
            return status_error(status, reply["message" if "message" in reply else "detail"])
        except (ValueError, TypeError, LookupError, RecursionError):
            return status_error(status)

    def _retry_after(self, header: str) -> float:
        """The seconds to wait by a Retry-After header, which gives either seconds or a date."""
        try:
            date = parsedate_tz(header)
            seconds = mktime_tz(date) - self._clock.now() if date else float(header)
        except (ValueError, OverflowError):
            return 0.0
        return min(seconds, MAX_PAUSE) if seconds > 0 else 0.0


class RouteRefused(Refused):
    """A refusal of the route, or of the request's method, size or type, whatever the request says."""


class NotFound(RouteRefused):
    """A refusal with HTTP 404: the host has no such route or stream."""


_ERRORS: dict[int, type[ExchangeError]] = {
    404: NotFound,
    **dict.fromkeys((405, 413, 415), RouteRefused),
    **dict.fromkeys((408, 425, 429), ExchangeError),
}


def status_error(status: int, message: object = "") -> ExchangeError:
    """The error for a request, or an item of a batch, that failed with this status and the host's message."""
    reason = f"HTTP {status}: {sanitized(message)}" if message else f"HTTP {status}"
    return _ERRORS.get(status, Refused if 400 <= status < 500 else ExchangeError)(reason)


def sanitized(text: object) -> str:
    """A host's text made safe for a log: short, printable and without keys."""
    return "".join(filter(str.isprintable, without_keys(str(text)[:1000])))[:200]
