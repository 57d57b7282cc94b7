"""One request's parameters, wherever the client put them."""

import math
from email import message_from_bytes
from typing import Any
from urllib.parse import parse_qsl, unquote

import numpy as np
import orjson

from crawler.exchange.batch_format import POINTS_ROUTE, SUBMISSIONS_ROUTE
from crawler.exchange.wire import MAX_BODY, Request
from strategies.compiled import Floats

MAX_PARAMETERS = 16
PAGE_ROUTE = ""
"""The route of the leaderboard page."""


class HttpError(Exception):
    """An error that becomes a reply with this status. The message never quotes the request, which may hold a key."""

    def __init__(self, status: int, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


class ApiCall:
    """A parsed request: its route, its subject, and the parameters from its query and its body."""

    __slots__ = ("address", "body", "code", "key", "method", "parameters", "route", "subject")

    def __init__(self, request: Request, address: str = "") -> None:
        self.method, self.body, self.address = request.method, request.body, address
        path, _, query = request.target.partition("?")
        self.route, _, subject = path.strip("/").partition("/")
        self.subject = unquote(subject)
        """A stream's name or a key."""
        self.key = request.key
        """The key in the Authorization header, if there is one."""
        self.code = ""
        """The code of the caller's key, once that is authenticated."""
        if len(request.body) > MAX_BODY:
            raise HttpError(413, f"a body is at most {MAX_BODY:,} bytes")
        is_batch = self.route in (POINTS_ROUTE, SUBMISSIONS_ROUTE)
        try:
            self.parameters = {} if is_batch else _form(query) | _body(request)
        except (ValueError, TypeError, AttributeError):
            raise HttpError(400, f"send at most {MAX_PARAMETERS} parameters, as a form or a JSON object") from None

    @property
    def is_read(self) -> bool:
        """A batch of polls is a POST only because proxies drop the body of a GET."""
        return self.method == "GET" or self.route == POINTS_ROUTE

    def text(self, name: str) -> str:
        if name not in self.parameters:
            raise HttpError(400, f"the parameter `{name}` is required")
        return self.parameters[name]

    def write_key(self) -> str:
        """The caller's key, on a route where the protocol makes it a parameter."""
        return self.key if self.key and "write_key" not in self.parameters else self.text("write_key")

    def subject_key(self) -> str:
        """The caller's key, on a route where the protocol puts it in the path."""
        return self.subject or self.key

    def flag(self, name: str) -> bool:
        return self.parameters.get(name, "").lower() in ("1", "true")

    def number(self, name: str, default: float | None = None) -> float:
        if default is not None and name not in self.parameters:
            return default
        try:
            if math.isfinite(found := float(self.text(name))):
                return found
        except ValueError:
            pass
        raise HttpError(400, f"`{name}` must be a finite number")

    def integer(self, name: str, default: int | None = None) -> int:
        found = self.number(name, default)
        if found < 0 or found != int(found):
            raise HttpError(400, f"`{name}` must be a whole number")
        return int(found)

    def numbers(self, name: str) -> Floats:
        try:
            if np.isfinite(found := np.array(self.text(name).split(","), float)).all():
                return found
        except ValueError:
            pass
        raise HttpError(400, f"`{name}` must be finite numbers, joined by commas")


def _form(text: str) -> dict[str, str]:
    # The parser is slow at escapes, and a submission has hundreds of escaped commas.
    return dict(parse_qsl(text.replace("%2C", ","), True, max_num_fields=MAX_PARAMETERS)) if text else {}


def _body(request: Request) -> dict[str, str]:
    if not request.body:
        return {}
    if request.content_type.startswith("application/json"):
        return {name: _flat(given) for name, given in orjson.loads(request.body).items()}
    if request.content_type.startswith("multipart/form-data"):
        if request.body.count(b"\n") > 8 * MAX_PARAMETERS:
            raise ValueError("too many parts")
        message = message_from_bytes(f"Content-Type: {request.content_type}\r\n\r\n".encode() + request.body)
        parts: Any = message.get_payload()
        return {
            part.get_param("name", header="content-disposition"): part.get_payload(decode=True).decode()
            for part in parts
        }
    return _form(request.body.decode())


def _flat(given: object) -> str:
    for item in (items := given if isinstance(given, list) else [given]):
        if isinstance(item, list | dict):
            raise TypeError("nested")
    return ",".join(map(str, items))
