"""Puts the API on a port."""

import asyncio
import base64
import contextlib
import errno
import os
import ssl
from collections.abc import AsyncIterator
from functools import lru_cache, partial
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.http import HttpProcessingError

from crawler.errors import InputError, UnavailableError
from crawler.exchange.addresses import is_loopback
from crawler.exchange.server.api import Api, error_response
from crawler.exchange.server.call import PAGE_ROUTE, HttpError
from crawler.exchange.server.settings import ServerSettings
from crawler.exchange.wire import MAX_BODY, Request
from crawler.runtime.http_server import serving
from crawler.runtime.secret_copies import readable_copy

BODY_TIMEOUT_SECONDS = 10.0
MAX_CONNECTIONS = 32_768


@contextlib.asynccontextmanager
async def listening(api: Api, port: int) -> AsyncIterator[str]:
    """Serve until the block ends. Yields the server's address; port 0 takes any that is free."""
    settings = api.access.settings
    tls = _tls(settings)
    async with contextlib.AsyncExitStack() as stack:
        try:
            port = await stack.enter_async_context(
                serving(partial(_handle, api), settings.host, port, MAX_CONNECTIONS, tls)
            )
        except OSError as error:
            kind = UnavailableError if error.errno in (errno.EADDRINUSE, errno.EADDRNOTAVAIL) else InputError
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "the name is not known"
            raise kind(f"Cannot listen on {settings.host}, port {port}: {cause}. See --port and server.host.") from None
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        yield f"{'https' if tls else 'http'}://{host}:{port}"


async def _handle(api: Api, request: web.BaseRequest) -> web.Response:
    try:
        if api.access.settings.admit is None and not _is_local(request):
            raise HttpError(403, "this exchange admits callers from elsewhere only once it has server.admit")
        body = await _read(request) if request.body_exists else b""
        key = _key(request)
        asked = Request(request.method, request.raw_path, body, request.headers.get("Content-Type", ""), key)
        answer = await api.answer(asked, request.remote or "")
    except HttpError as error:
        answer = error_response(error)
    headers = {"Content-Type": "application/json", "Server": "crawler", **answer.headers}
    return web.Response(body=answer.body, status=answer.status, headers=headers)


def _key(request: web.BaseRequest) -> str:
    """The key in the Authorization header: a bearer token or, for the page alone, a browser's password.

    A browser repeats a password on requests that other sites make it send, so one must not open any other route.
    """
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic" and request.path.strip("/") == PAGE_ROUTE:
        with contextlib.suppress(ValueError):
            user, _, password = base64.b64decode(token).decode("ascii", "ignore").partition(":")
            return (password or user).strip()
    return token.strip() if scheme.lower() == "bearer" and token.isascii() else ""


def _is_local(request: web.BaseRequest) -> bool:
    """Whether the request is from this machine. A proxy, or a page whose name points here, uses loopback too."""
    headers = request.headers
    return _names_loopback(headers.get("Host", "localhost")) and not {"Forwarded", "X-Forwarded-For"} & headers.keys()


@lru_cache(16)
def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname)
    except ValueError:
        return False


async def _read(request: web.BaseRequest) -> bytes:
    """Read the body, stopping just past MAX_BODY so that the API refuses it."""
    body = b""
    if request.headers.get("Expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    try:
        async with asyncio.timeout(BODY_TIMEOUT_SECONDS):
            while len(body) <= MAX_BODY and (chunk := await request.content.readany()):
                body += chunk
    except (OSError, HttpProcessingError, web.RequestPayloadError):
        raise HttpError(408, f"the whole body must arrive within {BODY_TIMEOUT_SECONDS:g} s") from None
    return body


def _tls(settings: ServerSettings) -> ssl.SSLContext | None:
    if settings.tls_certificate is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate, key = settings.tls_certificate, settings.tls_key or settings.tls_certificate
    try:
        context.load_cert_chain(readable_copy(certificate), readable_copy(key), password="")
    except OSError as error:
        cause = "they are not a PEM certificate and its key" if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(f"Cannot use server.tls_certificate and server.tls_key: {cause}.") from None
    return context
