"""Answers requests. It needs no socket, so it can also stand in for the client's transport."""

import asyncio
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import orjson

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.interface import ExchangeError, Refused
from crawler.exchange.server.call import Call, Rejected
from crawler.exchange.server.commits import GroupCommit
from crawler.exchange.server.door import Door
from crawler.exchange.server.playing import Playing
from crawler.exchange.server.profiles import Profiles
from crawler.exchange.server.publishing import Publishing
from crawler.exchange.server.reading import Reading, descending
from crawler.exchange.server.records import Records
from crawler.exchange.server.settings import ServerSettings
from crawler.exchange.wire import Request, Response
from crawler.game.keys import MIN_DIFFICULTY
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator

Methods = dict[str, Callable[[Call], Any]]

UNSAVED = "the exchange cannot write to its disk"


class Api:
    def __init__(
        self,
        engine: Engine,
        settings: ServerSettings,
        database: Database,
        rng: np.random.Generator,
        events: LogAggregator,
    ) -> None:
        self._engine, self._events = engine, events
        self._books, run = database.recall("exchange_books") or rng.bytes(8).hex(), rng.bytes(8).hex()
        database.note("exchange_books", self._books)
        self.door, self._records = Door(engine, settings), Records(engine)
        self._commits = GroupCommit(lambda: database.try_to_save(events.fault))
        reading, publishing = Reading(engine), Publishing(engine, self.door, self._records)
        playing = Playing(engine, self.door, self._records, Profiles(database), self._books, run)
        log: Methods = {"GET": playing.read_log, "DELETE": playing.clear_log}
        note: Methods = {"PUT": playing.put_note, "DELETE": playing.delete_note}
        self._routes: dict[str, Methods] = {
            "config.json": {"GET": self._config},
            "sponsors": {"GET": reading.sponsors},
            "budgets": {"GET": reading.budgets},
            "prizes": {"GET": lambda call: []},
            "volumes": {"GET": lambda call: descending(self._records.volumes)},
            "overall": {"GET": reading.leaderboard},
            "leaderboards": {"GET": reading.leaderboard},
            "lagged": {"GET": reading.lagged},
            "cdf": {"GET": reading.cdf},
            "crowd": {"GET": reading.crowd},
            "forecast": {"GET": reading.forecast},
            "live": {
                "GET": reading.live,
                "PUT": publishing.set_one,
                "PATCH": publishing.touch,
                "DELETE": publishing.delete,
            },
            "copula": {"PUT": publishing.set_together},
            "predictions": {"GET": publishing.predictions},
            "samples": {"GET": publishing.predictions},
            "submit": {"PUT": playing.submit, "DELETE": playing.cancel},
            "active": {"GET": playing.active},
            "account": {"GET": playing.account},
            "balance": {"GET": playing.balance, "PUT": playing.transfer},
            "performance": {"GET": playing.performance, "DELETE": playing.reset_performance},
            "transactions": {"GET": playing.transactions},
            "confirms": {"GET": playing.read_log},
            "errors": log,
            "warnings": log,
            "repository": {"GET": playing.repository, **note},
            "email": note,
            "state": {"GET": playing.read_note, **note},
        }

    async def send(self, request: Request, most_bytes: int) -> Response:
        response = await self.answer(request)
        if len(response.body) > most_bytes:
            raise ExchangeError(f"the reply is over the limit of {most_bytes:,} bytes")
        return response

    async def answer(self, request: Request, address: str = "") -> Response:
        """A write is acknowledged only once it would survive a crash."""
        try:
            self.door.count_request(address, asyncio.get_running_loop().time())
            call, writes = Call(request), request.method != "GET"
            if writes and self._commits.failing and not await self._commits.saved():
                raise Rejected(503, UNSAVED, retry_after=5)
            result = self._route(call, request.method)
            body = b"NaN" if isinstance(result, float) and math.isnan(result) else orjson.dumps(result)
            if (writes or call.route == "account") and not await self._commits.saved():
                raise Rejected(503, UNSAVED, retry_after=5)
        except Rejected as rejection:
            return failure(rejection)
        except Exception as error:
            self._events.fault("route_failed", request.method, type(error).__name__)
            return failure(Rejected(500, "Internal Server Error"))
        return Response(200, body)

    def _route(self, call: Call, method: str) -> Any:
        if call.route not in self._routes:
            raise Rejected(404, f"there is no such route; try {', '.join(f'/{route}' for route in self._routes)}")
        if method not in self._routes[call.route]:
            raise Rejected(405, f"this route takes {', '.join(self._routes[call.route])}")
        try:
            return self._routes[call.route][method](call)
        except (Refused, Rejected) as refusal:
            if call.code in self._engine.players:
                self._records.add("errors", call.code, operation=call.route, success=False, reason=str(refusal))
            if method != "GET":
                self._events.add("requests_refused", f"{method} /{call.route}", str(refusal))
            raise refusal if isinstance(refusal, Rejected) else Rejected(403, str(refusal)) from None

    def _config(self, call: Call) -> dict[str, Any]:
        terms = self._engine.terms
        return {
            "num_predictions": terms.scenarios,
            "delays": terms.delays,
            "min_len": MIN_DIFFICULTY,
            "min_balance": -1,
            "rules": terms.rules,
            "forecast_crawler": {"books": self._books, "requests_per_second": self.door.settings.requests_per_second},
        }


def failure(rejection: Rejected) -> Response:
    headers = {"Retry-After": str(math.ceil(rejection.retry_after))} if rejection.retry_after else {}
    return Response(rejection.status, orjson.dumps({"message": str(rejection)}), headers)
