"""An HTTP server that bounds its connections, so that idle ones can lock nobody out."""

import asyncio
import contextlib
import logging
import resource
import ssl
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from aiohttp import web

IDLE_SECONDS = 75.0
HANDSHAKE_SECONDS = 10.0
MAX_LINE = 2**16

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

_SILENT_LOGGER = logging.Logger("aiohttp", logging.CRITICAL + 1)
"""aiohttp's log messages quote the request, and with it any key."""


class _BoundedServer(web.Server):
    """A server that closes a connection which has begun no request for a while, or the idlest when it is full."""

    def __init__(self, handler: Handler, limit: int) -> None:
        super().__init__(
            self._handle, access_log=None, logger=_SILENT_LOGGER, max_line_size=MAX_LINE, auto_decompress=False
        )
        self._answer, self._limit, self._now = handler, limit, asyncio.get_running_loop().time
        self._open: OrderedDict[Any, tuple[float, asyncio.Transport]] = OrderedDict()
        """Each connection's time of last use and its transport, the idlest first."""

    def connection_made(self, handler: Any, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        if len(self._open) >= self._limit:
            self._close_idlest()
        self._open[handler] = self._now(), transport

    def connection_lost(self, handler: Any, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self._open.pop(handler, None)

    async def close_idle(self) -> None:
        """Runs until it is cancelled."""
        while True:
            await asyncio.sleep(IDLE_SECONDS / 15)
            while self._open and next(iter(self._open.values()))[0] < self._now() - IDLE_SECONDS:
                self._close_idlest()

    def _close_idlest(self) -> None:
        _, (_, transport) = self._open.popitem(last=False)
        transport.abort()  # `close` would wait for a peer that does not read

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if entry := self._open.pop(request.protocol, None):
            self._open[request.protocol] = self._now(), entry[1]
        return await self._answer(request)


@contextlib.asynccontextmanager
async def serving(
    handler: Handler, host: str, port: int, max_connections: int, tls: ssl.SSLContext | None = None
) -> AsyncIterator[int]:
    """Serve until the block ends, on at most half the files that may be open. Yields the port, or raises OSError."""
    server = _BoundedServer(handler, min(max_connections, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2))
    listener = await asyncio.get_running_loop().create_server(
        server, host, port, backlog=1024, ssl=tls, ssl_handshake_timeout=HANDSHAKE_SECONDS if tls else None
    )
    closing_idle = asyncio.create_task(server.close_idle())
    try:
        yield listener.sockets[0].getsockname()[1]
    finally:
        closing_idle.cancel()
        listener.close()
        server.pre_shutdown()
        await server.shutdown(1.0)
