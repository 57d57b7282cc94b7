"""Publishes the user's feeds on a host."""

from urllib.parse import quote

import numpy as np

from crawler.exchange.interface import Refused
from crawler.exchange.remote.client import last_error
from crawler.exchange.remote.messages import RequestWriter, comma_joined, request
from crawler.exchange.remote.retrying import RetryingClient
from crawler.exchange.wire import Request
from crawler.game.keys import WriteKey
from crawler.game.names import stem_of

WEAK_KEY = "the exchange refused it; the sponsor's key may be too easy; see `sponsor_key_file`"


class HttpSink:
    """A sink that publishes on a host, under the sponsor's key."""

    def __init__(self, http: RetryingClient, sponsor: WriteKey) -> None:
        self._http, self._sponsor = http, sponsor

    async def publish(self, reading: dict[str, float]) -> None:
        # A host may take the coordinates of a z-stream in the order sent, and name it in sorted order.
        names = sorted(reading, key=stem_of)
        key = quote(self._sponsor.reveal(), safe="").encode()
        values = comma_joined(np.array([reading[name] for name in names]))
        if len(names) == 1:
            put = request("PUT", "live", names[0], body=b"write_key=%b&value=%b&with_percentiles=1" % (key, values))
        else:
            body = b"names=%b&write_key=%b&values=%b" % (",".join(names).encode(), key, values)
            put = Request("PUT", "/copula/", body)
        # It is not sent twice: a value whose reply was lost may have been published.
        if not await self._http.call(put, bool, attempts=1):
            raise Refused(await last_error(self._http, RequestWriter(self._sponsor)) or WEAK_KEY)
