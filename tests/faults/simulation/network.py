"""The wire between the client and the host."""

import asyncio
import json
from collections import defaultdict

import numpy as np

from crawler.exchange.batch_format import read_items, read_results, write_item, write_results
from crawler.exchange.interface import ExchangeError
from crawler.exchange.server.call import ApiCall
from crawler.exchange.wire import Response
from crawler.game.names import Horizon

RETRY_AFTER, LATEST_LANDING = 5, 25.0
SOUND = [True] * 225
UNHEARD = {
    "429": lambda request: Response(429, b"{}", {"Retry-After": str(RETRY_AFTER)}),
    "500": lambda request: Response(
        500, json.dumps({"message": f"failed: {request.key} {request.target} {request.body}"}).encode()
    ),
    "504": lambda request: Response(504, b"<html><h1>Gateway Time-out</h1></html>"),
    "null": lambda request: Response(200, b"null"),
}
FAULTS = [*UNHEARD, "hang", "drip", "reset", "cut", "huge", "lost reply", "late landing"]


class Network:
    """A transport that injects faults and checks each submission."""

    def __init__(self, market, rng):
        self._market, self._rng = market, rng
        self.probabilities = {}
        """For each of FAULTS that is in force, the share of requests that it strikes."""
        self.down = 0
        self.forbidden = set()
        self.refusals = defaultdict(list)
        self.last_sent = {}
        self.malformed = []
        self.submissions = 0
        self.shared = 0
        """How many requests carried more than one submission."""

    async def send(self, request, max_bytes):
        horizons = self._inspect(request) if request.method == "PUT" else []
        if self.down:
            raise ConnectionRefusedError(request.target)
        fault = next(
            (fault for fault, probability in self.probabilities.items() if self._rng.random() < probability), None
        )
        if self.probabilities:
            await asyncio.sleep(self._rng.exponential(0.2))
        if fault in UNHEARD:
            return UNHEARD[fault](request)
        if fault == "reset":
            raise ConnectionResetError(request.target)
        forbidden = self.forbidden.intersection(horizons)
        if forbidden and not fault:
            return await self._refuse(request, horizons, forbidden)
        if fault == "late landing" and not forbidden:
            await asyncio.shield(asyncio.create_task(self._land_late(request), name="outside"))
        if fault in ("hang", "late landing") or forbidden:
            await asyncio.Event().wait()
        response = await self._market.answer(request)
        if fault == "drip":
            await asyncio.sleep(self._rng.uniform(1, 20))
        if fault == "lost reply":
            raise ConnectionResetError(request.target)
        if fault == "huge" or len(response.body) > max_bytes:
            raise ExchangeError("the reply is over the limit")
        return response._replace(body=b"[" + response.body[: len(response.body) // 2]) if fault == "cut" else response

    async def _land_late(self, request):
        await asyncio.sleep(self._rng.uniform(10, LATEST_LANDING))
        await self._market.answer(request)

    async def _refuse(self, request, horizons, forbidden):
        for horizon in forbidden:
            self.refusals[horizon].append(self._market.now())
        if request.target != "/submissions":
            return Response(403, json.dumps({"message": f"never: {request.body[:70]}"}).encode())
        allowed = [write_item(*item) for item in read_items(request.body) if item[:2] not in forbidden]
        response = await self._market.answer(request._replace(body=b"".join(allowed)))
        results, refusal = iter(read_results(response.body, len(allowed))), (403, f"never: {request.key}".encode())
        return Response(200, write_results(refusal if each in forbidden else next(results) for each in horizons))

    def _inspect(self, request):
        """The horizons that the request submits to."""
        if request.target == "/submissions":
            items = read_items(request.body)
            sound = {Horizon(*item[:2]): np.isfinite(np.frombuffer(item.floats)).tolist() == SOUND for item in items}
        else:
            call = ApiCall(request)
            horizon, values = Horizon(call.subject, call.integer("delay")), call.text("values")
            sound = {horizon: values.count(",") == 224 and not values.strip("0123456789.,e-")}
        self.malformed += [horizon for horizon in sound if not sound[horizon]]
        self.last_sent |= dict.fromkeys(sound, self._market.now())
        self.submissions += len(sound)
        self.shared += len(sound) > 1
        return list(sound)
