"""Races between submitting and cancelling."""

import asyncio

from crawler.game.names import Horizon
from crawler.play.bankroll import Bankroll
from crawler.play.ledger import Ledger
from crawler.play.positions import Positions
from crawler.play.settings import BankrollSettings
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.virtual import VirtualDriver
from tests.exchange.support import FLAT
from tests.support import START, World, make_recording

DIE = Horizon("die.json", 70)


class SlowExchange:
    """An exchange whose submissions and cancellations take time to land."""

    concurrency = 32

    def __init__(self, to_submit, to_cancel):
        self.driver, self.playing, self._seconds = VirtualDriver(START), set(), (to_submit, to_cancel)
        self.positions = Positions(self, Ledger(Database(None)), Bankroll(BankrollSettings()), LogAggregator())

    async def submit(self, horizon, scenarios, stale_at):
        await asyncio.sleep(self._seconds[0])
        self.playing.add(horizon)

    async def cancel(self, horizon):
        await asyncio.sleep(self._seconds[1])
        self.playing.discard(horizon)

    def run(self, *steps):
        """Each step is a time, and what to do then. Cancellations go out every two seconds."""

        async def take(at, verb, horizon):
            await asyncio.sleep(at)
            if verb == "leave":
                self.positions.leave(horizon, "asked")
            else:
                await self.positions.submit(horizon, FLAT, START + 99)

        async def cancel():
            while self.driver.now() < START + 30:
                await self.positions.send_cancels()
                await asyncio.sleep(2)

        async def main():
            await asyncio.gather(cancel(), *(take(*step) for step in steps))

        self.driver.run(main())
        return self.playing


def test_a_slow_submission_does_not_outlive_leaving():
    assert not SlowExchange(9, 0.1).run((0, "submit", DIE), (1, "leave", DIE))


def test_a_slow_cancellation_does_not_undo_coming_back():
    assert SlowExchange(0.1, 9).run((0, "submit", DIE), (1, "leave", DIE), (3, "submit", DIE)) == {DIE}


def test_ten_thousand_horizons_are_left_in_half_a_minute_at_fifty_milliseconds_each():
    horizons = [Horizon(f"{number}.json", 70) for number in range(10_000)]
    steps = [(at, verb, horizon) for at, verb in enumerate(("submit", "leave")) for horizon in horizons]
    assert not SlowExchange(0.05, 0.05).run(*steps)


def test_a_submission_that_got_past_the_cancellation_is_found_by_its_pay():
    world = World([make_recording(DIE.stream, range(300), start=START - 6000)]).run(300)
    world.crawler.discovery.withdraw((str(DIE),))
    pool = world.run(300).engine.pool(DIE)
    assert "us" not in pool.newest
    world.engine.submit("us", DIE, FLAT)
    world.run(200)
    assert "us" not in pool.newest
