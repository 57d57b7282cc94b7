"""The wire between the client and the host."""

import asyncio
import json
from collections import defaultdict

from crawler.exchange.interface import ExchangeError
from crawler.exchange.server.call import ApiCall
from crawler.exchange.wire import Response
from crawler.game.names import Horizon

RETRY_AFTER, LATEST_LANDING = 5, 25.0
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

    async def send(self, request, max_bytes):
        horizon = self._inspect(request) if request.method == "PUT" else None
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
        if horizon in self.forbidden and not fault:
            self.refusals[horizon].append(self._market.now())
            return Response(403, json.dumps({"message": f"never: {request.body[:70]}"}).encode())
        if fault == "late landing" and horizon not in self.forbidden:
            await asyncio.shield(asyncio.create_task(self._land_late(request), name="outside"))
        if fault in ("hang", "late landing") or horizon in self.forbidden:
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

    def _inspect(self, request):
        call = ApiCall(request)
        horizon, values = Horizon(call.subject, call.integer("delay")), call.text("values")
        if values.count(",") != 224 or values.strip("0123456789.,e-"):
            self.malformed.append(horizon)
        self.last_sent[horizon] = self._market.now()
        self.submissions += 1
        return horizon
