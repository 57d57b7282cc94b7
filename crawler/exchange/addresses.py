"""Checks on the addresses that a configuration names."""

import ipaddress
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _web_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write an address that begins with http:// or https://")
    return url


def _base_url(url: str) -> str:
    if any(mark in url for mark in "@?#\\ "):
        raise ValueError("write only the scheme, the host, and any port and path")
    return _web_url(url).rstrip("/")


WebUrl = Annotated[str, AfterValidator(_web_url)]
BaseUrl = Annotated[str, AfterValidator(_base_url)]
"""An address that paths are appended to."""
