"""HTTP without the socket: what the client sends and the server answers."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple, Protocol

FORM = "application/x-www-form-urlencoded"
EMPTY_CDF = {"x": [-1000, 10000], "y": [0, 1]}
"""The reply of /cdf for a horizon that nobody plays."""


class Request(NamedTuple):
    method: str
    target: str
    """The path and any query, percent-encoded. It may hold a key, so it is never logged."""
    body: bytes = b""
    content_type: str = FORM


class Response(NamedTuple):
    status: int
    body: bytes
    headers: Mapping[str, str] = MappingProxyType({})


class Transport(Protocol):
    async def send(self, request: Request, max_bytes: int) -> Response:
        """Raises ExchangeError or OSError if no whole reply comes, or one longer than `most_bytes`.

        It may hang: the caller keeps the deadline.
        """
