"""Posts JSON to a receiver of alerts."""

from typing import Any

import aiohttp
from yarl import URL

from crawler.exchange.feeds.feed import FeedError
from crawler.exchange.feeds.headers import with_token
from crawler.exchange.feeds.tokens import read_token
from crawler.exchange.feeds.web import describe_status, proxy_for
from crawler.exchange.remote.transport import describe
from crawler.watch.settings import ReceiverSettings


async def post(receiver: ReceiverSettings, message: Any) -> None:
    """Raises FeedError, which quotes neither the address nor the reply. A redirect would pass a secret on, so fails."""
    address, headers = receiver.url, receiver.headers
    if receiver.token:
        address, headers = with_token(address, headers, read_token(receiver.token))
    url = URL(address)
    try:
        async with aiohttp.request(
            "POST", url, json=message, headers=headers, proxy=proxy_for(url), allow_redirects=False
        ) as reply:
            if not 200 <= reply.status < 300:
                raise FeedError(describe_status(reply.status))
    except aiohttp.ClientError as error:
        raise FeedError(describe(error)) from None
    except ValueError:
        raise FeedError("its address holds a password, so it cannot also take a token or an Authorization") from None
