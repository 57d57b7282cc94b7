"""The routes of a player: submissions, and the key's account."""

from typing import Any

from crawler.exchange.embedded.books import Player
from crawler.exchange.embedded.engine import Bankrupt, Engine
from crawler.exchange.interface import Refused
from crawler.exchange.server.call import Call, Rejected
from crawler.exchange.server.door import Door
from crawler.exchange.server.profiles import Profiles
from crawler.exchange.server.reading import descending
from crawler.exchange.server.records import Records
from crawler.game.keys import WriteKey
from crawler.game.names import RETIRED, Horizon

STATE_SLOTS = 320
MAX_NOTE = {"repository": 500, "email": 500, "state": 10_000}
NOTE_PARAMETER = {"repository": "url", "email": "email", "state": "value"}


class Playing:
    def __init__(self, engine: Engine, door: Door, records: Records, profiles: Profiles, books: str, run: str) -> None:
        """`books` names the database, and `run` this start of the server."""
        self._engine, self._door, self._records, self._profiles = engine, door, records, profiles
        self._books, self._run = books, run

    def submit(self, call: Call) -> bool:
        player = self._door.member(call, call.text("write_key"))
        horizon = Horizon(call.subject, call.whole("delay"))
        if player.held >= (most := self._door.settings.submissions_per_key):
            raise Rejected(429, f"one key may have {most:,} submissions live or in quarantine")
        try:
            self._engine.submit(player.code, horizon, call.numbers("values"))
        except Bankrupt as refusal:
            self._records.add("errors", player.code, operation="submit", name=horizon.stream, reason=str(refusal))
            return False
        self._confirm(player, "submit", horizon)
        return True

    def cancel(self, call: Call) -> int:
        player = self._door.visitor(call, call.text("write_key"))
        horizon = Horizon(call.subject, call.whole("delay"))
        if not self._engine.cancel(player.code, horizon):
            return 0
        self._confirm(player, "withdraw", horizon)
        self._records.add(
            "cancels", player.code, horizon.delay, operation="cancel", name=horizon.stream, delay=horizon.delay
        )
        return 1

    def active(self, call: Call) -> list[str]:
        code, now = self._visitor(call).code, self._engine.clock.now()
        pools = (pool for stream in self._engine.streams.values() for pool in stream.pools.values())
        return [str(pool.horizon) for pool in pools if pool.is_playing(code, now)]

    def balance(self, call: Call) -> float:
        return self._visitor(call).balance

    def transfer(self, call: Call) -> dict[str, Any]:
        taker, giver = self._door.member(call, call.subject), self._door.member(call, call.text("source_write_key"))
        record: dict[str, Any] = {"operation": "transfer", "source": giver.code, "recipient": taker.code}
        try:
            given, received = self._engine.transfer(giver, taker, call.number("amount", float("inf")))
            record |= {"given": given, "received": received, "success": 1}
        except Refused as refusal:
            record |= {"given": 0, "received": 0, "success": 0, "reason": str(refusal)}
        for code in {giver.code, taker.code}:
            self._records.add("confirms", code, **record)
        return record

    def account(self, call: Call) -> dict[str, Any]:
        player = self._visitor(call)
        run, _, serial = call.parameters.get("since", "")[:100].partition("-")
        era = f"{self._run}.{self._records.retirements}"
        whole = run != era or not serial.isdecimal()
        horizons = player.earnings if whole else self._records.paid_since(player.code, int(serial))
        rank, players = self._engine.rank(player)
        return {
            "books": self._books,
            "cursor": f"{era}-{self._records.serial}",
            "whole": whole,
            "balance": player.balance,
            "bankruptcy": -self._engine.settings.credit,
            "rank": rank,
            "players": players,
            "earnings": {str(horizon): tuple(player.earnings[horizon]) for horizon in horizons},
        }

    def performance(self, call: Call) -> dict[str, float]:
        player = self._visitor(call)
        marks = self._profiles.get(player.code, "performance") or {}
        since = {}
        for horizon, earned in player.earnings.items():
            total, settlements = marks.get(str(horizon), (0.0, 0))
            if earned.settlements > settlements and horizon != RETIRED:
                since[horizon] = earned.total - total
        return descending(since)

    def reset_performance(self, call: Call) -> int:
        player = self._door.member(call, call.subject)
        had_any = bool(self.performance(call))
        marks = {str(horizon): (earned.total, earned.settlements) for horizon, earned in player.earnings.items()}
        self._profiles.put(player.code, "performance", marks)
        return int(had_any)

    def transactions(self, call: Call) -> list[tuple[str, dict[str, str]]]:
        return self._records.transactions(self._visitor(call).code)

    def read_log(self, call: Call) -> list[str]:
        logs = ("confirms", "cancels") if call.route == "confirms" else (call.route,)
        return self._records.read(self._door.member(call, call.subject).code, *logs)

    def clear_log(self, call: Call) -> int:
        return self._records.clear(call.route, self._visitor(call).code)

    def repository(self, call: Call) -> str | None:
        """It is public, so it is found by a code as well as by a key."""
        code = call.subject if call.subject in self._engine.players else WriteKey(call.subject).code
        return self._profiles.get(code, "repository")

    def read_note(self, call: Call) -> str | None:
        return self._profiles.get(self._visitor(call).code, _topic(call))

    def put_note(self, call: Call) -> int:
        player, note = self._door.member(call, call.subject), call.text(NOTE_PARAMETER[call.route])
        if len(note) > MAX_NOTE[call.route]:
            raise Rejected(413, f"that is at most {MAX_NOTE[call.route]:,} characters")
        return self._profiles.put(player.code, _topic(call), note)

    def delete_note(self, call: Call) -> int:
        return self._profiles.put(self._door.member(call, call.subject).code, _topic(call), None)

    def _visitor(self, call: Call) -> Player:
        return self._door.visitor(call, call.subject)

    def _confirm(self, player: Player, operation: str, horizon: Horizon) -> None:
        fields = {"operation": operation, "name": horizon.stream, "delays": [horizon.delay], "success": True}
        self._records.add("confirms", player.code, 0.0, **fields)


def _topic(call: Call) -> str:
    if call.route != "state":
        return call.route
    if (slot := call.whole("k", 0)) >= STATE_SLOTS:
        raise Rejected(400, f"`k` must be below {STATE_SLOTS}")
    return f"state {slot}"
