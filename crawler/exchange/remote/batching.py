"""Gathers the calls that are pending at once into requests to a batch route."""

import asyncio
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from crawler.exchange.batch_format import MAX_ITEMS, ItemResult, read_results
from crawler.exchange.interface import ExchangeError
from crawler.exchange.remote.retrying import RETRY_SECONDS, SMALL_REPLY, Result, RetryingClient, status_error
from crawler.exchange.wire import MAX_BODY, Request

MALFORMED = "the reply is not in the batch format"


class _Call(NamedTuple):
    """An item, and the future that its caller awaits."""

    item: bytes
    reply_bytes: int
    result: asyncio.Future[ItemResult]


class Batcher:
    """The sender of one batch route's items. Those that come in one pass of the event loop share a request.

    No item waits for another to come. Each counts against the rate limit, and is retried up to its own deadline, as a
    request of its own would be.
    """

    def __init__(self, http: RetryingClient, empty: Request, max_reply_bytes: float = math.inf) -> None:
        """`empty` is the request without its body. `max_reply_bytes` limits the data that one request asks for."""
        self._http, self._empty, self._max_reply_bytes = http, empty, max_reply_bytes
        self._pending: list[_Call] = []
        self._sending: set[asyncio.Task[None]] = set()

    async def call(
        self, item: bytes, read: Callable[[bytes], Result], retry_seconds: float = RETRY_SECONDS, reply_bytes: int = 0
    ) -> Result:
        """Send the item and return `read` of its data, which is at most `reply_bytes` long."""
        return await self._http.retry(partial(self._attempt, item, read, reply_bytes), retry_seconds)

    async def _attempt(self, item: bytes, read: Callable[[bytes], Result], reply_bytes: int) -> Result:
        loop = asyncio.get_running_loop()
        if not self._pending:
            loop.call_soon(self._send_pending)
        self._pending.append(_Call(item, reply_bytes, result := loop.create_future()))
        status, data = await result
        if status != 200:
            raise status_error(status, data.decode(errors="replace"))
        try:
            if len(data) <= reply_bytes:
                return read(data)
        except ValueError:
            pass
        raise ExchangeError(MALFORMED)

    def _send_pending(self) -> None:
        pending, self._pending = self._pending, []
        for calls in self._within_limits([call for call in pending if not call.result.cancelled()]):
            task = asyncio.create_task(self._send(calls))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)

    def _within_limits(self, pending: list[_Call]) -> Iterator[list[_Call]]:
        calls: list[_Call] = []
        sent = asked = 0
        for call in pending:
            sent, asked = sent + len(call.item), asked + call.reply_bytes
            if calls and (len(calls) == MAX_ITEMS or sent > MAX_BODY or asked > self._max_reply_bytes):
                yield calls
                calls, sent, asked = [], len(call.item), call.reply_bytes
            calls.append(call)
        if calls:
            yield calls

    async def _send(self, calls: list[_Call]) -> None:
        try:
            for call, result in zip(calls, await self._results(calls), strict=True):
                if not call.result.cancelled():
                    call.result.set_result(result)
        except Exception as error:
            for call in calls:
                if not call.result.cancelled():
                    call.result.set_exception(error)

    async def _results(self, calls: list[_Call]) -> list[ItemResult]:
        request = self._empty._replace(body=b"".join(call.item for call in calls))
        body = await self._http.send(request, SMALL_REPLY + sum(call.reply_bytes for call in calls))
        try:
            return read_results(body, len(calls))
        except ValueError:
            raise ExchangeError(MALFORMED) from None
