"""The routes of a player: submissions, and the key's account."""

from typing import Any

from crawler.exchange.embedded.engine import Bankrupt, Engine
from crawler.exchange.embedded.state import Player
from crawler.exchange.interface import Refused
from crawler.exchange.server.access import AccessControl
from crawler.exchange.server.accuracy import read_accuracy
from crawler.exchange.server.activity import ActivityLog
from crawler.exchange.server.call import ApiCall, HttpError
from crawler.exchange.server.profiles import Profiles
from crawler.exchange.server.public_routes import descending
from crawler.game.keys import WriteKey
from crawler.game.names import RETIRED, Horizon
from crawler.runtime.database import Database
from strategies.compiled import Floats

STATE_SLOTS = 320
MAX_NOTE = {"repository": 500, "email": 500, "state": 10_000}
NOTE_PARAMETER = {"repository": "url", "email": "email", "state": "value"}


class PlayerRoutes:
    """The handlers for submissions, and for a key's account, logs and stored notes."""

    def __init__(
        self, engine: Engine, access: AccessControl, activity: ActivityLog, database: Database, run: str
    ) -> None:
        """`run` identifies this start of the server, so that a cursor from an earlier one is not trusted."""
        self._engine, self._access, self._activity, self._profiles = engine, access, activity, Profiles(database)
        self._database_id, self._run = database.recall("exchange_books"), run
        self._connection = database.connection

    def submit(self, call: ApiCall) -> bool:
        player = self._access.register(call, call.write_key(), "player")
        horizon = Horizon(call.subject, call.integer("delay"))
        try:
            self.enter(player, horizon, call.numbers("values"))
        except Bankrupt as refusal:
            self._activity.add("errors", player.code, operation="submit", name=horizon.stream, reason=str(refusal))
            return False
        return True

    def enter(self, player: Player, horizon: Horizon, scenarios: Floats) -> None:
        """Take one submission from a registered player, by whichever route it came."""
        if player.held >= (limit := self._access.settings.submissions_per_key):
            raise HttpError(429, f"one key may have {limit:,} submissions live or in quarantine")
        self._engine.submit(player.code, horizon, scenarios)
        self._confirm(player, "submit", horizon)

    def cancel(self, call: ApiCall) -> int:
        player = self._access.authenticate(call, call.write_key())
        horizon = Horizon(call.subject, call.integer("delay"))
        if not self._engine.cancel(player.code, horizon):
            return 0
        self._confirm(player, "withdraw", horizon)
        stream, delay = horizon
        self._activity.add("cancels", player.code, delay, operation="cancel", name=stream, delay=delay)
        return 1

    def active(self, call: ApiCall) -> list[str]:
        code, now = self._authenticate(call).code, self._engine.clock.now()
        pools = (pool for stream in self._engine.streams.values() for pool in stream.pools.values())
        return [str(pool.horizon) for pool in pools if pool.is_playing(code, now)]

    def balance(self, call: ApiCall) -> float:
        return self._authenticate(call).balance

    def transfer(self, call: ApiCall) -> dict[str, Any]:
        recipient = self._access.register(call, call.subject_key())
        sender = self._access.register(call, call.text("source_write_key"))
        record: dict[str, Any] = {"operation": "transfer", "source": sender.code, "recipient": recipient.code}
        try:
            given, received = self._engine.transfer(sender, recipient, call.number("amount", float("inf")))
            record |= {"given": given, "received": received, "success": 1}
        except Refused as refusal:
            record |= {"given": 0, "received": 0, "success": 0, "reason": str(refusal)}
        for code in {sender.code, recipient.code}:
            self._activity.add("confirms", code, **record)
        return record

    def account(self, call: ApiCall) -> dict[str, Any]:
        player = self._authenticate(call)
        run, _, serial = call.parameters.get("since", "")[:100].partition("-")
        generation = f"{self._run}.{self._activity.retirements}"
        whole = run != generation or not serial.isdecimal()
        horizons = player.earnings if whole else self._activity.paid_since(player.code, int(serial))
        rank, players = self._engine.rank(player)
        return {
            "books": self._database_id,
            "cursor": f"{generation}-{self._activity.serial}",
            "whole": whole,
            "balance": player.balance,
            "bankruptcy": -self._engine.settings.credit,
            "rank": rank,
            "players": players,
            "earnings": {str(horizon): tuple(player.earnings[horizon]) for horizon in horizons},
            **({"accuracy": self.accuracy(call)} if call.flag("accuracy") else {}),
        }

    def accuracy(self, call: ApiCall) -> dict[str, Any]:
        player = self._authenticate(call)
        return {"name": player.name, **read_accuracy(self._connection, player.code)}

    def performance(self, call: ApiCall) -> dict[str, float]:
        player = self._authenticate(call)
        baselines = self._profiles.get(player.code, "performance") or {}
        since = {}
        for horizon, earned in player.earnings.items():
            total, settlements = baselines.get(str(horizon), (0.0, 0))
            if earned.settlements > settlements and horizon != RETIRED:
                since[horizon] = earned.total - total
        return descending(since)

    def reset_performance(self, call: ApiCall) -> int:
        player = self._access.register(call, call.subject_key())
        had_any = bool(self.performance(call))
        baselines = {str(horizon): (earned.total, earned.settlements) for horizon, earned in player.earnings.items()}
        self._profiles.put(player.code, "performance", baselines)
        return int(had_any)

    def transactions(self, call: ApiCall) -> list[tuple[str, dict[str, str]]]:
        return self._activity.transactions(self._authenticate(call).code)

    def read_log(self, call: ApiCall) -> list[str]:
        logs = ("confirms", "cancels") if call.route == "confirms" else (call.route,)
        return self._activity.read(self._access.register(call, call.subject_key()).code, *logs)

    def clear_log(self, call: ApiCall) -> int:
        return self._activity.clear(call.route, self._authenticate(call).code)

    def repository(self, call: ApiCall) -> str | None:
        """A player's repository. It is public, so it is found by a code as well as by a key."""
        code = call.subject if call.subject in self._engine.players else WriteKey(call.subject_key()).code
        return self._profiles.get(code, "repository")

    def read_note(self, call: ApiCall) -> str | None:
        return self._profiles.get(self._authenticate(call).code, _topic(call))

    def put_note(self, call: ApiCall) -> int:
        player, note = self._access.register(call, call.subject_key()), call.text(NOTE_PARAMETER[call.route])
        if len(note) > MAX_NOTE[call.route]:
            raise HttpError(413, f"that is at most {MAX_NOTE[call.route]:,} characters")
        return self._profiles.put(player.code, _topic(call), note)

    def delete_note(self, call: ApiCall) -> int:
        return self._profiles.put(self._access.register(call, call.subject_key()).code, _topic(call), None)

    def _authenticate(self, call: ApiCall) -> Player:
        return self._access.authenticate(call, call.subject_key())

    def _confirm(self, player: Player, operation: str, horizon: Horizon) -> None:
        fields = {"operation": operation, "name": horizon.stream, "delays": [horizon.delay], "success": True}
        self._activity.add("confirms", player.code, 0.0, **fields)


def _topic(call: ApiCall) -> str:
    if call.route != "state":
        return call.route
    if (slot := call.integer("k", 0)) >= STATE_SLOTS:
        raise HttpError(400, f"`k` must be below {STATE_SLOTS}")
    return f"state {slot}"
