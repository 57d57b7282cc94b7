"""Reads a feed's token from where the configuration says it is."""

import os
from pathlib import Path

from crawler.exchange.feeds.feed import FeedError
from crawler.exchange.feeds.settings import TokenSettings

MAX_TOKEN_BYTES = 2**16


def read_token(source: TokenSettings) -> str:
    """The token as it is now, so that a renewed one needs no restart.

    No error names the source, in case the token itself was written there.
    """
    if source.env is not None:
        if source.env not in os.environ:
            raise FeedError("the variable that `token.env` names is not set")
        token = os.environ[source.env]
    elif source.file is not None:
        token = _read(source.file, "token.file")
    elif folder := os.environ.get("CREDENTIALS_DIRECTORY"):
        token = _read(Path(folder, str(source.credential)), "token.credential")
    else:
        raise FeedError("`token.credential` needs a LoadCredential= line in the systemd unit")
    token = token.strip()
    if not (0 < len(token) <= MAX_TOKEN_BYTES and token.isprintable()):
        raise FeedError(f"a token must be one line of text, of at most {MAX_TOKEN_BYTES:,} bytes")
    return token


def _read(path: Path, key: str) -> str:
    try:
        # Opening a pipe must not stall the daemon.
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            return (file.read(MAX_TOKEN_BYTES + 2) or b"").decode("utf-8-sig", "surrogateescape")
    except OSError as error:
        raise FeedError(f"cannot read `{key}`: {error.strerror}") from None
