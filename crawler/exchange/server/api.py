"""The table of routes."""

import asyncio
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import orjson

from crawler.exchange import batch_format
from crawler.exchange.embedded.engine import Engine
from crawler.exchange.interface import Refused
from crawler.exchange.server.access import AccessControl
from crawler.exchange.server.accuracy import AccuracyTracker
from crawler.exchange.server.activity import ActivityLog
from crawler.exchange.server.batch_routes import BatchRoutes
from crawler.exchange.server.call import PAGE_ROUTE, ApiCall, HttpError
from crawler.exchange.server.commits import GroupCommit
from crawler.exchange.server.leaderboard import LOG_IN, LeaderboardPage
from crawler.exchange.server.owner_routes import OwnerRoutes
from crawler.exchange.server.player_routes import PlayerRoutes
from crawler.exchange.server.public_routes import PublicRoutes, descending
from crawler.exchange.server.settings import ServerSettings
from crawler.exchange.server.standings import StandingsRecorder
from crawler.exchange.wire import Request, Response
from crawler.game.keys import MIN_DIFFICULTY
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator

Methods = dict[str, Callable[[ApiCall], Any]]

UNSAVED = "the exchange cannot write to its disk"
KEYED_READS = frozenset(
    {"account", "active", "balance", "confirms", "errors", "performance", "state", "transactions", "warnings"}
    | {"accuracy", "predictions", "samples"}
)
"""The routes whose handlers check a key themselves. On a private exchange any other read needs one in a header."""


class Api:
    """The exchange's HTTP API. It needs no socket: `listening` puts it on one."""

    def __init__(
        self,
        engine: Engine,
        settings: ServerSettings,
        database: Database,
        rng: np.random.Generator,
        events: LogAggregator,
    ) -> None:
        self._engine, self._events = engine, events
        self._database_id, run = database.recall("exchange_books") or rng.bytes(8).hex(), rng.bytes(8).hex()
        database.note("exchange_books", self._database_id)
        self.access, self._activity = AccessControl(engine, settings), ActivityLog(engine)
        self._commits = GroupCommit(lambda: database.try_to_save(events.fault))
        public_routes, owner_routes = PublicRoutes(engine), OwnerRoutes(engine, self.access, self._activity)
        player_routes = PlayerRoutes(engine, self.access, self._activity, database, run)
        batch_routes = BatchRoutes(engine, self.access, player_routes, self._refuse)
        StandingsRecorder(engine, database)
        AccuracyTracker(engine, database)
        page = LeaderboardPage(engine, database.connection)
        log: Methods = {"GET": player_routes.read_log, "DELETE": player_routes.clear_log}
        note: Methods = {"PUT": player_routes.put_note, "DELETE": player_routes.delete_note}
        self._routes: dict[str, Methods] = {
            PAGE_ROUTE: {"GET": page.serve},
            "config.json": {"GET": self._config},
            "sponsors": {"GET": public_routes.sponsors},
            "budgets": {"GET": public_routes.budgets},
            "prizes": {"GET": lambda call: []},
            "volumes": {"GET": lambda call: descending(self._activity.volumes)},
            "overall": {"GET": public_routes.leaderboard},
            "leaderboards": {"GET": public_routes.leaderboard},
            "lagged": {"GET": public_routes.lagged},
            "cdf": {"GET": public_routes.cdf},
            "crowd": {"GET": public_routes.crowd},
            "forecast": {"GET": public_routes.forecast},
            "live": {
                "GET": public_routes.live,
                "PUT": owner_routes.set_one,
                "PATCH": owner_routes.touch,
                "DELETE": owner_routes.delete,
            },
            "copula": {"PUT": owner_routes.set_together},
            "predictions": {"GET": owner_routes.predictions},
            "samples": {"GET": owner_routes.predictions},
            "submit": {"PUT": player_routes.submit, "DELETE": player_routes.cancel},
            batch_format.POINTS_ROUTE: {"POST": batch_routes.points},
            batch_format.SUBMISSIONS_ROUTE: {"PUT": batch_routes.submissions},
            "active": {"GET": player_routes.active},
            "account": {"GET": player_routes.account},
            "accuracy": {"GET": player_routes.accuracy},
            "balance": {"GET": player_routes.balance, "PUT": player_routes.transfer},
            "performance": {"GET": player_routes.performance, "DELETE": player_routes.reset_performance},
            "transactions": {"GET": player_routes.transactions},
            "confirms": {"GET": player_routes.read_log},
            "errors": log,
            "warnings": log,
            "repository": {"GET": player_routes.repository, **note},
            "email": note,
            "state": {"GET": player_routes.read_note, **note},
        }

    async def answer(self, request: Request, address: str = "") -> Response:
        """Handle a request from `address`. A write is acknowledged only once it would survive a crash."""
        try:
            self.access.count_request(address, asyncio.get_running_loop().time())
            call = ApiCall(request, address)
            writes = not call.is_read
            if writes and self._commits.failing and not await self._commits.saved():
                raise HttpError(503, UNSAVED, retry_after=5)
            result = self._route(call)
            if isinstance(result, Response):
                return result
            response = _response(result)
            if (writes or call.route == "account") and not await self._commits.saved():
                raise HttpError(503, UNSAVED, retry_after=5)
        except HttpError as error:
            return error_response(error)
        except Exception as error:
            self._events.fault("route_failed", request.method, type(error).__name__)
            return error_response(HttpError(500, "Internal Server Error"))
        return response

    def _route(self, call: ApiCall) -> Any:
        if call.route not in self._routes:
            raise HttpError(404, f"there is no such route; try {', '.join(f'/{route}' for route in self._routes)}")
        if call.method not in self._routes[call.route]:
            raise HttpError(405, f"this route takes {', '.join(self._routes[call.route])}")
        try:
            if call.route == PAGE_ROUTE and not self.access.admits_reader(call):
                return LOG_IN
            if call.is_read and call.route not in KEYED_READS and call.route != "config.json":
                self.access.check_reader(call)
            return self._routes[call.route][call.method](call)
        except (Refused, HttpError) as refusal:
            raise self._refuse(call, refusal) from None

    def _refuse(self, call: ApiCall, refusal: Refused | HttpError) -> HttpError:
        """Record the refusal of a request, or of one item in it, and give it a status."""
        if call.code in self._engine.players:
            self._activity.add("errors", call.code, operation=call.route, success=False, reason=str(refusal))
        if not call.is_read:
            self._events.add("requests_refused", f"{call.method} /{call.route}", str(refusal))
        return refusal if isinstance(refusal, HttpError) else HttpError(403, str(refusal))

    def _config(self, call: ApiCall) -> dict[str, Any]:
        terms, allowed_rate = self._engine.terms, self.access.settings.requests_per_second
        return {
            "num_predictions": terms.scenarios,
            "delays": terms.delays,
            "min_len": MIN_DIFFICULTY,
            "min_balance": -1,
            "rules": terms.rules,
            "forecast_crawler": {
                "books": self._database_id,
                "requests_per_second": allowed_rate,
                "bearer": True,
                "batches": batch_format.VERSION,
            },
        }


def _response(result: Any) -> Response:
    if isinstance(result, bytes):
        return Response(200, result, {"Content-Type": batch_format.CONTENT_TYPE})
    return Response(200, b"NaN" if isinstance(result, float) and math.isnan(result) else orjson.dumps(result))


def error_response(error: HttpError) -> Response:
    headers = {"Retry-After": str(math.ceil(error.retry_after))} if error.retry_after else {}
    if error.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return Response(error.status, orjson.dumps({"message": str(error)}), headers)
