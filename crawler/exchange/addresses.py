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


def check_encrypted(url: str, allow_plain_http: bool, secret: str) -> None:
    """Raise ValueError if the secret, which this names, would cross a network unencrypted."""
    address = urlsplit(url)
    if address.scheme == "http" and not is_loopback(address.hostname) and not allow_plain_http:
        raise ValueError(
            f"`url` would send the {secret} unencrypted to {address.hostname}; "
            "use https, or set `allow_plain_http: true` if you trust the network"
        )


def _web_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:  # its message quotes a part of the address, which may be a password
        raise ValueError("its host or port is not valid; percent-encode any odd character in a password") from None
    if parts.scheme not in ("http", "https") or not parts.hostname or port == 0:
        raise ValueError("write an address that begins with http:// or https://")
    return url


def _base_url(url: str) -> str:
    if any(mark in url for mark in "@?#\\ "):
        raise ValueError("write only the scheme, the host, and any port and path")
    return _web_url(url).rstrip("/")


WebUrl = Annotated[str, AfterValidator(_web_url)]
BaseUrl = Annotated[str, AfterValidator(_base_url)]
"""An address that paths are appended to."""
