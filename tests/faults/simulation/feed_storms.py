"""The faults of a daemon with feeds. Each lasts `seconds`, or strikes once."""

import asyncio
from functools import partial


async def prometheus(fault, day, seconds):
    day.prometheus.faults.append(fault)
    await asyncio.sleep(seconds)
    day.prometheus.faults.remove(fault)


async def new_label(day, seconds):
    day.prometheus.change_label()


async def visiting_series(day, seconds):
    day.prometheus.visits.append((day.driver.now(), day.driver.now() + seconds))
    await asyncio.sleep(seconds)


async def crash_in_a_download(day, seconds):
    """After a stop, Prometheus is so slow that the gap is half filled at the next crash."""
    day.prometheus.faults.append("slow")
    await long_stop(day, seconds)
    await asyncio.sleep(320)
    await crash(day, 1)
    await asyncio.sleep(seconds)
    day.prometheus.faults.remove("slow")


async def spoilt_row(fault, day, seconds):
    day.writer.spoil = fault
    await asyncio.sleep(seconds)


async def new_file(day, seconds):
    """The seed says which habit the writer has."""
    if day.seed % 3 == 2:
        day.writer.drop_old_rows()
    else:
        day.writer.rotate(by_copy=day.seed % 3)


async def crash(day, seconds):
    if day.crawler:
        await day.kill()
        await asyncio.sleep(seconds)
        await day.start()


async def long_stop(day, seconds):
    """For more points than the exchange keeps, and for longer than a stream's lifetime."""
    await crash(day, 7.5 * 86400)


async def full_disk(day, seconds):
    day.fill_disk(True)
    await asyncio.sleep(seconds)
    day.fill_disk(False)


async def reloaded(key, value, day, seconds):
    day.settings[key] = value
    day.reload()
    await asyncio.sleep(seconds)
    del day.settings[key]
    day.reload()


async def restarted_with(key, value, day, seconds):
    usual = day.settings["exchange"].get(key)
    day.settings["exchange"][key] = value
    await crash(day, 1)
    await asyncio.sleep(seconds)
    day.settings["exchange"][key] = usual
    if usual is None:
        del day.settings["exchange"][key]
    await crash(day, 1)


async def feeds_removed(day, seconds):
    day.without_feeds = True
    await crash(day, 1)
    await asyncio.sleep(seconds)
    day.without_feeds = False
    await crash(day, 1)


SERVER_FAULTS = ("down", "hang", "503", "nonsense", "few samples", "slow")
FAULTS = {
    **{f"prometheus {fault}": partial(prometheus, fault) for fault in SERVER_FAULTS},
    **{fault.__name__: fault for fault in (visiting_series, crash_in_a_download)},
    "reload without feeds": partial(reloaded, "feeds", []),
    **{fault: partial(spoilt_row, fault) for fault in ("wild date", "old date", "shared time", "bad line")},
    **{fault.__name__: fault for fault in (new_label, new_file, crash, long_stop, full_disk, feeds_removed)},
    "reload with other strategies": partial(reloaded, "strategies", [{"use": ["last", "ar"]}]),
    "reload with an exclusion": partial(reloaded, "streams", {"exclude": "*"}),
    "start with less history": partial(restarted_with, "history", 10),
    "start with other delays": partial(restarted_with, "delays", [20, 900]),
    "start with fewer scenarios": partial(restarted_with, "scenarios", 50),
}
