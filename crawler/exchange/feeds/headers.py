"""The headers and the token that a configuration gives for a request."""

import re
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import BeforeValidator

TOKEN_MARK = "{token}"


def _sendable(headers: Any) -> Any:
    # The usual messages would quote what was found.
    pairs = headers.items() if isinstance(headers, dict) else [(None, None)]
    for name, value in pairs:
        if not (isinstance(name, str) and re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name) and isinstance(value, str)):
            raise ValueError("write `Name: text` lines here, with numbers and `{token}` in quotes")
        if "\n" in value or "\r" in value:
            raise ValueError("a header's value must be one line")
    return headers


Headers = Annotated[dict[str, str], BeforeValidator(_sendable)]


def check_token_marks(address: str | None, headers: dict[str, str], token: object) -> None:
    """Raise ValueError if a place is marked for a token, and there is none."""
    if not token and _is_marked(address or "", headers):
        raise ValueError(f"`{TOKEN_MARK}` needs a `token`")


def with_token(address: str, headers: dict[str, str], token: str) -> tuple[str, dict[str, str]]:
    """The address and the headers with the token where it is marked, or else as a bearer token."""
    if not _is_marked(address, headers):
        headers = headers | {"Authorization": f"Bearer {TOKEN_MARK}"}
    filled = {name: value.replace(TOKEN_MARK, token) for name, value in headers.items()}
    return address.replace(TOKEN_MARK, quote(token, safe="")), filled


def _is_marked(address: str, headers: dict[str, str]) -> bool:
    return any(TOKEN_MARK in each for each in (address, *headers.values()))
