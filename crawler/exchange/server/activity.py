"""Each key's recent payments, confirmations and errors. A restart forgets them."""

import json
from collections import defaultdict, deque
from collections.abc import Container
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.embedded.state import Pool
from crawler.game.names import Horizon
from crawler.game.settlement import Settlement

MAX_EVENTS = 20


class _Payment(NamedTuple):
    """One settlement, shared by the logs of all who were paid."""

    serial: int
    time: float
    horizon: Horizon
    owner: str
    budget: float
    truth: float
    settlement: Settlement
    codes: tuple[str, ...]
    """The players, in the settlement's order."""


class ActivityLog:
    """The in-memory log of each key's latest events, and of when each horizon last paid."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.serial = 0
        """Counts settlements."""
        self._payments: defaultdict[str, deque[_Payment]] = defaultdict(partial(deque, maxlen=MAX_EVENTS))
        self._last_paid: defaultdict[str, dict[Horizon, int]] = defaultdict(dict)
        self._logs: dict[tuple[str, str], deque[tuple[float, dict]]] = defaultdict(partial(deque, maxlen=MAX_EVENTS))
        self.volumes: defaultdict[Horizon, float] = defaultdict(float)
        self.retirements = 0
        engine.on_settlement.append(self._settled)
        engine.on_retirement.append(self._retired)

    def add(self, log: str, code: str, after: float = 0.0, **fields: Any) -> None:
        """Note an event that happens now, or `after` some seconds."""
        self._logs[log, code].append((self._engine.clock.now() + after, fields))

    def read(self, code: str, *logs: str) -> list[str]:
        now = self._engine.clock.now()
        events = [event for log in logs for event in self._logs[log, code] if event[0] <= now]
        return [
            json.dumps({**fields, "time": _readable(time), "epoch_time": time})
            for time, fields in sorted(events, key=lambda event: event[0])[::-1]
        ]

    def clear(self, log: str, code: str) -> int:
        return int(bool(self._logs.pop((log, code), None)))

    def paid_since(self, code: str, serial: int) -> list[Horizon]:
        """The horizons that have paid the key since the settlement numbered `serial`."""
        found = []
        for horizon, last in reversed(self._last_paid[code].items()):
            if last <= serial:
                break
            found.append(horizon)
        return found

    def transactions(self, code: str) -> list[tuple[str, dict[str, str]]]:
        return [self._transaction(code, payment) for payment in reversed(self._payments[code])]

    def _settled(self, pool: Pool, truth: float, settlement: Settlement) -> None:
        self.serial += 1
        engine, horizon = self._engine, pool.horizon
        stream, now = engine.streams[horizon.stream], engine.clock.now()
        self.volumes[horizon] += stream.budget * sum(map(abs, settlement.skill.tolist()))
        codes = tuple(stream.competitors(pool))
        payment = _Payment(self.serial, now, horizon, stream.owner, stream.budget, truth, settlement, codes)
        for code in codes:
            if not engine.players[code].built_in:
                self._payments[code].append(payment)
                last_paid = self._last_paid[code]
                last_paid.pop(horizon, None)
                last_paid[horizon] = self.serial

    def _retired(self, names: Container[str]) -> None:
        self.retirements += 1
        tables: list[dict[Horizon, Any]] = [self.volumes, *self._last_paid.values()]
        for by_horizon in tables:
            for horizon in [horizon for horizon in by_horizon if horizon.stream in names]:
                del by_horizon[horizon]

    def _transaction(self, code: str, payment: _Payment) -> tuple[str, dict[str, str]]:
        settlement, scenarios = payment.settlement, self._engine.terms.scenarios
        pooled = len(settlement.skill) * scenarios
        mass = settlement.winners / pooled
        fields = {
            "settlement_time": _readable(payment.time),
            "amount": payment.budget * (settlement.skill.item(payment.codes.index(code)) + settlement.subsidy),
            "budget": payment.budget,
            "stream": payment.horizon.stream,
            "delay": payment.horizon.delay,
            "value": payment.truth,
            "submissions_count": pooled,
            "submissions_close": settlement.winners,
            "mass": mass,
            "average": scenarios * mass,
            "reliable": 1,
            "stream_owner_code": payment.owner,
            "recipient_code": code,
        }
        if settlement.window:
            fields |= {"window": settlement.window, "density": mass / settlement.window}
        return f"{int(1000 * payment.time)}-{payment.serial}", {name: str(value) for name, value in fields.items()}


def _readable(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M:%S.%f")
