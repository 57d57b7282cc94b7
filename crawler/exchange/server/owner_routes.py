"""The routes of a stream's owner."""

from typing import Any

from crawler.exchange.embedded.engine import Engine, check_value
from crawler.exchange.embedded.state import Stream
from crawler.exchange.interface import Refused
from crawler.exchange.server.access import AccessControl, InvalidKey
from crawler.exchange.server.activity import ActivityLog
from crawler.exchange.server.call import ApiCall, HttpError
from crawler.game.names import Horizon, is_plain_name

MAX_VALUES_SET_TOGETHER = 500
MAX_BUDGET = 100.0


class OwnerRoutes:
    """The handlers for publishing, keeping and deleting streams."""

    def __init__(self, engine: Engine, access: AccessControl, activity: ActivityLog) -> None:
        self._engine, self._access, self._activity = engine, access, activity

    def set_one(self, call: ApiCall) -> dict[str, Any] | bool:
        try:
            owner = self._access.register(call, call.write_key(), "publisher")
        except InvalidKey:
            return False
        return self._set(call, owner.code, [call.subject], [call.number("value")], call.flag("with_percentiles"))[0]

    def set_together(self, call: ApiCall) -> list[dict[str, Any]]:
        owner = self._access.register(call, call.write_key(), "publisher")
        names, values = call.text("names").split(","), call.numbers("values").tolist()
        if not len(set(names)) == len(names) == len(values) <= MAX_VALUES_SET_TOGETHER:
            raise HttpError(400, f"send one value for each of at most {MAX_VALUES_SET_TOGETHER} different names")
        return self._set(call, owner.code, names, values, with_percentiles=True)

    def touch(self, call: ApiCall) -> int:
        self._owned(call).touched = self._engine.clock.now()
        return 1

    def delete(self, call: ApiCall) -> int:
        stream = self._owned(call)
        self._engine.remove(stream)
        return 1

    def predictions(self, call: ApiCall) -> dict[str, float] | None:
        """Each player's scenarios, for /predictions and /samples. Only the stream's owner is shown them."""
        try:
            pool = self._engine.pool(Horizon(self._owned(call).name, call.integer("delay")))
        except Refused:
            return None
        entries = pool.newest if call.route == "predictions" else pool.playing_at(self._engine.clock.now())
        tickets = [
            (value, f"{rank:08d}::{code}")
            for code, entry in entries.items()
            if entry.scenarios is not None
            for rank, value in enumerate(entry.scenarios.tolist())
        ]
        return {ticket: value for value, ticket in sorted(tickets)}

    def _owned(self, call: ApiCall) -> Stream:
        player = self._access.authenticate(call, call.write_key())
        stream = self._engine.streams.get(call.subject)
        if stream is None or stream.owner != player.code:
            raise Refused("this key has no stream of that name")
        return stream

    def _set(
        self, call: ApiCall, owner: str, names: list[str], values: list[float], with_percentiles: bool
    ) -> list[dict[str, Any]]:
        engine = self._engine
        budget = call.number("budget", 1 / len(names))
        if not 0 < budget <= MAX_BUDGET:
            raise HttpError(400, f"`budget` must be above 0 and at most {MAX_BUDGET:g}")
        for name, value in zip(names, values, strict=True):
            check_value(value)
            if not is_plain_name(name):
                raise Refused("a stream's name is up to 200 of A-Z a-z 0-9 - _ . : and then .json")
            # The name of one of the exchange's own feeds is taken even before its first value.
            stream = engine.streams.get(name)
            if (stream and stream.owner != owner) or (stream is None and name in engine.permanent):
                raise Refused("the stream belongs to another key")
        if (new_streams := sum(name not in engine.streams for name in names)) and engine.is_full(new_streams):
            raise Refused(f"the exchange is at its limit of {engine.settings.most_streams:,} streams")
        streams = [engine.open_stream(name, owner, budget) for name in names]
        if "budget" in call.parameters:
            for stream in streams:
                stream.budget = budget
        engine.publish_together(streams, values)
        self._activity.add("confirms", owner, operation="set", count=len(names), name=names[0], value=values[0])
        return [self._receipt(call, stream, with_percentiles) for stream in streams]

    def _receipt(self, call: ApiCall, stream: Stream, with_percentiles: bool) -> dict[str, Any]:
        known = stream.percentiles if with_percentiles else {}
        levels = {str(index): known.get(delay, 0.5) for index, delay in enumerate(stream.pools)}
        # The protocol has the key echoed, but a reply is too easily logged: its code stands in for it.
        return {"name": stream.name, "write_key": call.code, "value": stream.values[-1], "percentiles": levels}
