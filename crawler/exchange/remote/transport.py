"""Carries requests over pooled connections."""

import os
import ssl

import aiohttp
from yarl import URL

from crawler.exchange.interface import ExchangeError
from crawler.exchange.wire import Request, Response

CONNECTIONS = 32


class HttpTransport:
    """A transport over aiohttp, to be created inside the running loop.

    It follows no redirect and uses no proxy: either would pass the key on.
    """

    def __init__(self, url: str, key_header: str | None = None) -> None:
        """A request's key goes in `key_header`, or else as a bearer token."""
        self._base, self._key_header = str(URL(url)).rstrip("/"), key_header
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=CONNECTIONS + 4, keepalive_timeout=65),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type"),
            headers={"User-Agent": "forecast-crawler"},
            middlewares=(_send_once,),
        )

    async def send(self, request: Request, max_bytes: int) -> Response:
        headers = {"Content-Type": request.content_type} if request.body else {}
        if request.key:
            headers[self._key_header or "Authorization"] = request.key if self._key_header else f"Bearer {request.key}"
        try:
            async with self._session.request(
                request.method,
                URL(self._base + request.target, encoded=True),
                data=request.body or None,
                headers=headers,
                allow_redirects=False,
            ) as reply:
                return Response(reply.status, await read_at_most(reply, max_bytes), reply.headers)
        except aiohttp.ClientError as error:
            raise ExchangeError(describe(error)) from None

    async def close(self) -> None:
        await self._session.close()


async def _send_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Hide a lost connection from aiohttp, which would repeat a PUT and so publish a value twice."""
    try:
        return await send(request)
    except aiohttp.ClientError as error:
        raise ExchangeError(describe(error)) from None


async def read_at_most(reply: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    body = bytearray()
    while chunk := await reply.content.readany():
        body += chunk
        if len(body) > max_bytes:
            raise ExchangeError(f"the reply is over the limit of {max_bytes:,} bytes")
    return bytes(body)


def describe(error: aiohttp.ClientError) -> str:
    """The cause of a client error. The library's own message may quote the address, and with it a key or token."""
    if isinstance(error, ssl.SSLCertVerificationError | aiohttp.ClientConnectorCertificateError):
        return "the host's certificate is not trusted, or not for this name"
    if isinstance(error, aiohttp.ClientSSLError):
        return "the host does not speak TLS on this port"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) if error.errno > 0 else "the host's name is not known"
    return f"no whole reply came ({type(error).__name__})"
