"""The faults. Each lasts `seconds`, or strikes once within them."""

import asyncio
from functools import partial

from tests.faults.simulation import market, network

HOUR = 3600.0


async def on_the_wire(fault, day, seconds):
    day.network.probabilities[fault] = day.rng.choice([0.1, 0.5, 1.0])
    await asyncio.sleep(seconds)
    day.network.probabilities.pop(fault, None)
    await asyncio.sleep({"429": network.RETRY_AFTER, "late landing": network.LATEST_LANDING}.get(fault, 0))


async def outage(day, seconds):
    day.network.down += 1
    await asyncio.sleep(seconds)
    day.network.down -= 1


async def back_empty(day, seconds):
    await outage(day, seconds)
    if day.market.lost_earnings is None:
        day.market.lose_everything()


async def refusal(day, seconds):
    day.network.forbidden.add(day.market.horizons("flat.json")[1])


async def clock_step(by, day, seconds):
    day.machine.clock_error += by if abs(day.machine.clock_error + by) < 1.9 * HOUR else -by


async def suspend(day, seconds):
    day.market.slept += seconds
    day.market.feed()


async def stall(day, seconds):
    day.driver.stall(min(seconds, 100))
    day.market.feed()


async def spoilt(fault, day, seconds):
    day.market.sources["wild.json"].spoil = fault
    await asyncio.sleep(seconds)
    day.market.sources["wild.json"].spoil = None


async def stamps_set_back(day, seconds):
    day.market.sources["wild.json"].stamps_off_by = -HOUR


async def gap(day, seconds):
    day.market.sources["wild.json"].silent = True
    await asyncio.sleep(seconds)
    day.market.sources["wild.json"].silent = False


async def vanishing(day, seconds):
    day.market.remove("wild.json")
    await gap(day, seconds)


async def cadence(day, seconds):
    day.market.sources["wild.json"].period = day.pace * day.rng.choice([50, 120, 240])


async def one_point(day, seconds):
    if "lone.json" not in day.market.sources:
        day.market.add("lone.json", 240 * day.pace, lambda last: day.rng.normal(), history=1)
        day.market.feed()


async def in_the_worker(fault, day, seconds):
    day.machine.worker_fault = fault
    await asyncio.sleep(seconds)
    day.machine.worker_fault = None


async def crash(day, seconds, damage=False):
    if day.machine.crawler:
        await day.machine.kill()
        if damage:
            day.machine.damage_checkpoints()
        await asyncio.sleep(seconds)
        day.machine.start()


async def full_disk(day, seconds):
    day.machine.fill_disk(True)
    await asyncio.sleep(seconds)
    day.machine.fill_disk(False)


async def exclusion(day, seconds):
    day.machine.excluded = ("bursts",)
    day.leave(day.market.horizons("bursts.json"))


async def withdrawal(day, seconds):
    horizon = day.market.horizons("counts.json")[1]
    day.machine.withdrawn = (str(horizon),)
    day.leave([horizon])


FAULTS = {
    **{fault: partial(on_the_wire, fault) for fault in network.FAULTS},
    **{fault: partial(spoilt, fault) for fault in (*market.BAD_VALUES, *market.BAD_STAMPS, *market.AWKWARD)},
    **{fault.__name__: fault for fault in (outage, back_empty, refusal, suspend, stall, stamps_set_back, gap)},
    **{fault.__name__: fault for fault in (vanishing, cadence, one_point, crash, full_disk, exclusion, withdrawal)},
    "clock back": partial(clock_step, -HOUR),
    "clock forward": partial(clock_step, HOUR),
    "plugin hangs": partial(in_the_worker, TimeoutError),
    "plugin leaks": partial(in_the_worker, MemoryError),
    "damaged checkpoint": partial(crash, damage=True),
}
OFTEN = ["crash", "outage", "lost reply", "full_disk"]
