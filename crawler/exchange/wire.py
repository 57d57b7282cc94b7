"""HTTP without the socket: what the client sends and the server answers."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple, Protocol

FORM = "application/x-www-form-urlencoded"
MAX_BODY = 2**18
"""The longest body of a request that our server takes."""
EMPTY_CDF = {"x": [-1000, 10000], "y": [0, 1]}
"""The reply of /cdf for a horizon that nobody plays."""


class Request(NamedTuple):
    """An HTTP request."""

    method: str
    target: str
    """The path and any query, percent-encoded. It may hold a key, so it is never logged."""
    body: bytes = b""
    content_type: str = FORM
    key: str = ""
    """A write key, carried as the bearer token of the Authorization header."""


class Response(NamedTuple):
    """An HTTP response."""

    status: int
    body: bytes
    headers: Mapping[str, str] = MappingProxyType({})


class Transport(Protocol):
    """A carrier of HTTP requests."""

    async def send(self, request: Request, max_bytes: int) -> Response:
        """Send a request. Raises ExchangeError or OSError if no whole reply comes, or one longer than `max_bytes`.

        It may hang: the caller keeps the deadline.
        """
