"""The exchange's side: a host, and streams that misbehave on demand."""

import asyncio
import json
import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from crawler.exchange.batch_format import read_items, write_results
from crawler.exchange.interface import Earnings
from crawler.exchange.server.call import ApiCall
from crawler.exchange.wire import Response
from crawler.game.names import Horizon
from tests.exchange.support import RICH, Host

HISTORY = 14
BAD_VALUES = {"nan": math.nan, "infinity": -math.inf, "string": "offline", "vector": [1, 2], "absurd": 1e300}
BAD_STAMPS = {
    "duplicate time": lambda time, rows: rows[-1][0],
    "unordered time": lambda time, rows: rows[-1][0] - 5,
    "future time": lambda time, rows: time + 4e7,
    "time in milliseconds": lambda time, rows: 1000 * time,
    "time an hour ahead": lambda time, rows: time + 3600,
    "time of zero": lambda time, rows: 0,
}
AWKWARD = {
    "plateau": lambda value: 5.0,
    "zeros": lambda value: 0.0,
    "spike": lambda value: 1e90,
    "tiny scale": lambda value: 1e-12 * value,
    "huge scale": lambda value: -1e15 * value,
}


@dataclass
class Source:
    """The generator of one simulated stream."""

    name: str
    period: float
    draw: object
    due: float = 0.0
    jitter: float = 0.0
    rows: list = field(default_factory=list)
    """As /lagged shows them, oldest first."""
    spoil: str | None = None
    silent: bool = False
    stamps_off_by: float = 0.0


class Market:
    """The exchange and its streams.

    With `foreign` it poses as a host that is not native, under classic rules. Without `batches` it has no batch routes.
    """

    speed = 1.0

    def __init__(self, driver, rng, pace, foreign, batches):
        self.batches = batches
        self._driver, self._rng, self.foreign, self.slept = driver, rng, foreign, 0.0
        self.delays = [70 * pace, 310 * pace]
        self.sources = {}
        self.lost_earnings = None
        """Every running total that the exchange held, from the last calm until its state was lost."""
        self.totals_since_calm = defaultdict(set)
        self._open()
        self.add("counts.json", 80 * pace, lambda last: float(rng.poisson(4)))
        self.add("walk.json", 150 * pace, lambda last: last + rng.normal())
        self.add("bursts.json", 200 * pace, lambda last: rng.exponential(), jitter=0.5)
        self._feeding = None
        # Two streams tick together, so that a spoilt or refused item often shares its request with a sound one.
        self.add("flat.json", 240 * pace, lambda last: 7.0, phase=1)
        self.add("wild.json", 120 * pace, lambda last: 10 + rng.normal(), phase=1)

    def now(self):
        return self._driver.now() + self.slept

    @property
    def earnings(self):
        player = self.engine.players.get(RICH.code)
        return player.earnings if player else {}

    def horizons(self, name):
        return [Horizon(name, delay) for delay in self.delays]

    def held_scenarios(self, horizon):
        """The crawler's newest scenarios, as the exchange holds them."""
        stream = self.engine.streams.get(horizon.stream)
        entry = stream and stream.pools[horizon.delay].newest.get(RICH.code)
        return entry.scenarios if entry else None

    def add(self, name, period, draw, jitter=0.0, history=HISTORY, phase=None):
        first = self.now() - period * (history - (phase or self._rng.random()))
        self.sources[name] = Source(name, period, draw, first, jitter)
        self.publish_what_is_due()

    def remove(self, name):
        self.sources[name].rows.clear()
        if name in self.engine.streams:
            self.engine.remove(self.engine.streams[name])

    def end(self, name):
        self.remove(name)
        del self.sources[name]

    def lose_everything(self):
        self.lost_earnings, self.totals_since_calm = self.totals_since_calm, defaultdict(set)
        for source in self.sources.values():
            source.rows.clear()
        self._open()

    def note_calm(self):
        """Of the totals so far, the crawler has had time to save all but the last two."""
        for horizon, totals in self.totals_since_calm.items():
            self.totals_since_calm[horizon] = set(sorted(totals, key=lambda earned: earned.settlements)[-3:])

    def feed(self):
        """Publish from now on. Call it again when time has jumped."""

        async def publish():
            while True:
                await asyncio.sleep(min(source.due for source in self.sources.values()) - self.now() + 1e-3)
                self.publish_what_is_due()
                for job in self.host.jobs:
                    await job.run()

        self.stop_feeding()
        self.publish_what_is_due()
        self._feeding = asyncio.create_task(publish(), name="outside")

    def stop_feeding(self):
        if self._feeding:
            self._feeding.cancel()

    def publish_what_is_due(self):
        while (source := min(self.sources.values(), key=lambda source: source.due)).due <= self.now():
            if not source.silent:
                self._publish(source)
            source.due += source.period * (1 + source.jitter * self._rng.uniform(-1, 1))

    async def answer(self, request):
        if request.target.startswith("/lagged/"):
            call = ApiCall(request)
            rows = self.sources[call.subject].rows if call.subject in self.sources else []
            return Response(200, json.dumps(rows[: -call.integer("count") - 2 : -1]).encode())
        assert self.batches or request.target not in ("/points", "/submissions")
        if request.target == "/points":
            return Response(200, write_results(map(self._packed_points, read_items(request.body))))
        response = await self.host.api.answer(request)
        if request.target == "/config.json" and not self.batches:
            config = json.loads(response.body)
            del config["forecast_crawler"]["batches"]
            if self.foreign:
                del config["forecast_crawler"]
            return Response(200, json.dumps(config).encode())
        return response

    def _packed_points(self, item):
        rows = self.sources[item.stream].rows[-item.number :] if item.stream in self.sources else []
        values = [value if isinstance(value, float) else math.nan for _, value in rows]
        return 200, np.array([time for time, _ in rows] + values, float).tobytes()

    def _open(self):
        rules, seed = "classic" if self.foreign else "nearest", self._rng.integers(2**32)
        self.host = Host(
            self, seed=seed, rules=rules, rivals=["baseline"], z_streams=False, delays=self.delays, history=256
        )
        self.engine = self.host.engine

    def _publish(self, source):
        stream = self.engine.open_stream(source.name, "sponsor")
        value = source.draw(stream.values[-1] if stream.values else 0.0)
        value = AWKWARD[source.spoil](value) if source.spoil in AWKWARD else value
        stamp = source.due + source.stamps_off_by
        if source.spoil in BAD_STAMPS and source.rows:
            stamp = BAD_STAMPS[source.spoil](stamp, source.rows)
        source.rows.append([stamp, BAD_VALUES.get(source.spoil, value)])
        del source.rows[: -self.engine.settings.history]
        if source.spoil not in BAD_VALUES:
            self.engine.publish(stream, value, source.due)
        for horizon in self.horizons(source.name):
            self.totals_since_calm[horizon].add(self.earnings.get(horizon, Earnings()))
