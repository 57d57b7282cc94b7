"""One simulated run: storms of faults with calms between, and the promises checked after each."""

import asyncio
import tempfile
import zlib
from pathlib import Path
from unittest.mock import patch

import numpy as np
from structlog.processors import format_exc_info
from structlog.testing import capture_logs

from crawler.runtime.virtual import VirtualDriver
from tests.faults.simulation import promises, storms
from tests.faults.simulation.machine import Machine
from tests.faults.simulation.market import Market
from tests.faults.simulation.network import Network
from tests.support import START

SECONDS = 8640
"""Times the pace. At a pace of 10 that is a day, with streams and jobs ten times slower than at 1."""


class Day:
    """One seeded run of the fault simulation."""

    def __init__(self, seed, pace=10, only=None):
        """`only` lists the faults of a single storm, instead of leaving them to the seed."""
        self.seed, self.pace, self._only = seed, pace, only
        self.driver = VirtualDriver(START)
        self.rng, market_rng, network_rng, self._machine_rng = np.random.default_rng(seed).spawn(4)
        self.market = Market(self.driver, market_rng, pace, foreign=seed % 4 == 3, batches=seed % 4 < 2)
        self.network = Network(self.market, network_rng)
        self.left = {}
        """For each horizon that the user has left, when the storm in which they did so was over."""
        self.story, self.broken, self.logs = [], [], []
        self.recoveries = 0

    def run(self, look=None):
        """`look` is shown the state folder at the end."""
        # The public test keys are too easy to have credit on a foreign host.
        credit = patch("crawler.exchange.remote.client.bankruptcy_level", lambda difficulty: -1e6)
        with credit, tempfile.TemporaryDirectory() as folder, capture_logs([format_exc_info]) as self.logs:
            self.machine = Machine(self.driver, self.market, self.network, self._machine_rng, Path(folder), self.pace)
            self.driver.run(self._live())
            if look:
                look(Path(folder))
        return self

    @property
    def fingerprint(self):
        return zlib.crc32(repr((self.story, self.network.submissions, sorted(self.market.earnings.items()))).encode())

    def leave(self, horizons):
        self.machine.reload()
        self.left = dict.fromkeys(horizons, np.inf) | self.left

    def drop_the_records(self):
        """In a long run, check what the simulation itself has gathered and then let it go."""
        self.broken += [*promises.key_kept(self), *promises.nothing_unforeseen(self)]
        self.logs.clear()
        for gathered in (self.machine.forecasts, self.market.totals_since_calm, self.network.last_sent):
            for horizon in [horizon for horizon in gathered if horizon.stream not in self.market.sources]:
                del gathered[horizon]

    async def _live(self):
        asyncio.current_task().set_name("outside")
        self.machine.clock_error = self.rng.choice([0, 0, 20, -20, 1800, -1800])
        self.market.feed()
        self.machine.start()
        await self.inject_faults()
        # Time for the last cancellations to take effect, and for any that missed to be made again.
        await asyncio.sleep(max(self.market.delays) + 300 * self.pace)
        self.market.stop_feeding()
        await asyncio.sleep(40 * self.pace)
        self.machine.events.flush(np.inf)
        for entry in self.logs:
            if entry["log_level"] == "warning":
                self.machine.health.record_warning(entry)
        await self.machine.save()
        self.broken += promises.at_the_end(self)
        await self.machine.kill()

    async def inject_faults(self):
        if self._only:
            await asyncio.sleep(400 * self.pace)
            await self.storm(self._only, 400 * self.pace)
            return
        if self.rng.random() < 0.3:
            await self.storm(["outage"], 0.0)
        while (remaining := START + (SECONDS - 650) * self.pace - self.market.now()) > 0:
            await asyncio.sleep(self.rng.uniform(50, 300) * self.pace)
            await self.storm(self.some_faults(), min(self.rng.choice([30, 300, 1200]) * self.pace, remaining))

    def some_faults(self):
        return self.rng.choice([*storms.FAULTS, *storms.OFTEN * 3], self.rng.integers(1, 7)).tolist()

    async def storm(self, faults, within):
        """The faults begin at random within so many seconds."""

        async def strike(fault, after, seconds):
            await asyncio.sleep(after)
            self.story.append((round(self.market.now() - START), fault, round(seconds)))
            await storms.FAULTS[fault](self, seconds)

        self.market.note_calm()
        least = 0.9 if self._only else 0.05
        timed = [
            (fault, self.rng.uniform(0, within / 3), self.rng.uniform(least, 1) * (within or 900)) for fault in faults
        ]
        await asyncio.gather(*(asyncio.create_task(strike(*each), name="outside") for each in timed))
        self.left = {horizon: min(time, self.market.now() + 40 * self.pace + 30) for horizon, time in self.left.items()}
        checks = [promises.served_again(self, source) for source in self.market.sources.values() if not source.silent]
        for broken in await asyncio.gather(*checks):
            self.broken += broken
