"""A mock of TS-Arena's API portal, with the habits that its source shows, and seeded faults."""

import asyncio
import json
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np

from crawler.exchange.wire import Response

KEY = "mock_API-key_Zq81"
MODEL = "team/crawler"
HOUR, DAY = 3600, 86400
FAULTS = ("reset", "hang", "500", "429", "garbage", "lost reply", "series error")


def stamp(time):
    return datetime.fromtimestamp(time, UTC).isoformat().replace("+00:00", "Z")


def wave(times):
    """A daily cycle, steep enough for a forecast at the wrong time to be far off."""
    return 100 + 50 * np.sin(2 * np.pi * np.asarray(times) / DAY)


@dataclass
class MockRound:
    id: int
    opens: float
    context: dict
    """Each series' times."""
    window: float = 900
    steps: int = 12
    interval: int = HOUR
    prepared_after: float = 40
    held: dict = field(default_factory=dict)
    """The first point that came for each series and time."""

    @property
    def start(self):
        return max(times[-1] for times in self.context.values()) + self.interval

    def times(self):
        return [self.start + self.interval * step for step in range(self.steps)]


def hourly(round_id, opens, names=("load", "price"), points=120, **options):
    times = opens // HOUR * HOUR - HOUR * np.arange(points, 0, -1)
    return MockRound(round_id, opens, dict.fromkeys(names, times), **options)


class MockArena:
    """The portal as a transport. `truth` gives each series' values at any times."""

    def __init__(self, clock, rounds, fault_rate=0.0, seed=0, truth=wave, models=(MODEL,)):
        self.clock, self.rounds, self.truth, self.models = clock, {each.id: each for each in rounds}, truth, [*models]
        self.fault_rate, self.rng = fault_rate, np.random.default_rng(seed)
        self.planned = []
        """Faults for the next uploads."""
        self.requests, self.faults, self.changed_repeats = Counter(), Counter(), 0

    async def send(self, request, max_bytes):
        route = re.sub(r"\d+(?=/[cd])", "N", request.target.removeprefix("/api/v1/"))
        self.requests[route] += 1
        fault = self.rng.choice(FAULTS) if self.rng.random() < self.fault_rate else None
        if self.planned and route == "forecasts/upload":
            fault = self.planned.pop(0)
        self.faults[fault] += 1
        if fault == "hang":
            await asyncio.sleep(HOUR)
        if fault == "reset":
            raise ConnectionResetError
        if fault in ("500", "429", "garbage"):
            return Response(200 if fault == "garbage" else int(fault), b"<html>", {"Retry-After": "20"})
        status, reply = self._answer(route, request, fault)
        if fault == "lost reply":
            raise ConnectionResetError
        return Response(status, json.dumps(reply).encode())

    def _answer(self, route, request, fault):
        now = self.clock.now()
        if request.key != KEY:
            return 401, {"detail": f"Invalid API Key {request.key}"}
        if route == "challenge/rounds?status=registration":
            return 200, [self._listed(each) for each in self.rounds.values() if 0 <= now - each.opens <= each.window]
        if route == "models/":
            return 200, [{"name": name} for name in self.models]
        if route == "models/register":
            self.models.append(json.loads(request.body)["name"])
            return 201, {"name": self.models[-1]}
        if route == "forecasts/upload":
            return self._upload(json.loads(request.body), fault)
        round = self.rounds[int(request.target.split("/")[-2])]
        if route == "challenge/rounds/N/context-data":
            context = round.context if now >= round.opens + round.prepared_after else {}
            return 200, [{"challenge_series_name": name, "data": self._points(at)} for name, at in context.items()]
        assert route == "challenge/rounds/N/data"
        # Points as their source gave them, two to a step, and up to the end inclusive.
        times = round.start + round.interval / 2 * np.arange(2 * round.steps + 1)
        times = times[times <= now]
        values = self.truth(times // round.interval * round.interval) + np.resize([-7, 7], len(times))
        actuals = [{"ts": stamp(time), "value": value} for time, value in zip(times, values, strict=True)]
        return 200, {"series_data": [{"challenge_series_name": name, "actuals": actuals} for name in round.context]}

    def _points(self, times):
        return [{"ts": stamp(time), "value": value} for time, value in zip(times, self.truth(times), strict=True)]

    def _listed(self, round):
        closes, is_prepared = round.opens + round.window, self.clock.now() >= round.opens + round.prepared_after
        return {
            "id": round.id,
            "name": f"Challenge {round.id}",
            "registration_end": stamp(closes),
            "start_time": stamp(round.start if is_prepared else closes),
            "frequency": f"PT{round.interval // 60}M",
            "horizon": f"PT{round.steps * round.interval // 60}M",
        }

    def _upload(self, body, fault):
        round, inserted, errors = self.rounds[body["round_id"]], 0, []
        if body["model_name"] not in self.models:
            return 404, {"detail": "no such model"}
        if self.clock.now() > round.opens + round.window:
            return 400, {"detail": "too late"}
        for place, series in enumerate([] if fault == "nothing stored" else body["forecasts"]):
            name = series["challenge_series_name"]
            if (fault == "series error" and place == 0) or len(series["forecasts"]) != round.steps:
                errors.append(f"Series 7 ({name}): the insert failed for {KEY}")
                continue
            for point in series["forecasts"]:
                key = name, datetime.fromisoformat(point["ts"]).timestamp()
                inserted += key not in round.held
                self.changed_repeats += round.held.setdefault(key, point) != point
        return 201, {"success": inserted > 0, "message": "", "forecasts_inserted": inserted, "errors": errors}
