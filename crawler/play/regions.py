"""The region and the bounds of a stream, from the configuration and from what its source knows."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from crawler.exchange.interface import StreamFacts
from crawler.files import Recording
from crawler.forecasting.data_settings import DataSettings, in_utc
from crawler.game.bounds import Bounds
from strategies.calendars import Region

TIE_SECONDS = 1e-3


def region_and_bounds(name: str, facts: StreamFacts, data: DataSettings) -> tuple[Region, Bounds | None]:
    """Equal settings give the same Region object."""
    bounds = data.bounds_for(name) or (Bounds(*facts.bounds) if facts.bounds else None)
    return _region(data.timezone or facts.zone, data.holidays, () if data.timezone else facts.offsets), bounds


@lru_cache(maxsize=4096)
def _region(zone: str | None, holidays: str | None, offsets: tuple[tuple[float, float], ...]) -> Region:
    if not offsets:
        return Region(zone or "UTC", holidays)
    return Region.from_offsets([time for time, _ in offsets], [offset for _, offset in offsets], holidays)


def localised(recording: Recording, data: DataSettings) -> Recording:
    """The recording, with any times that have no zone read off its region's clock."""
    if recording.offsets is None or not np.isnan(recording.offsets).any():
        return recording
    times = in_utc(recording.times, recording.offsets, data.region_of(recording.times, recording.offsets))
    for row in np.flatnonzero(np.diff(np.maximum.accumulate(times)) <= 0):  # an hour that the clock skipped
        times[row + 1] = times[row] + TIE_SECONDS
    return replace(recording, times=times)
