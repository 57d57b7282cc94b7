"""Gives each row of a followed file a stamp: its own time, wherever that fits between its neighbours and now."""

import bisect
from typing import NamedTuple

import numpy as np

from strategies.calendars import Region
from strategies.compiled import Floats, Integers

TIE_SECONDS = 1e-3
HOUR = 3600.0
MAX_ZONE_ERROR = 26 * HOUR
"""A time that is further ahead than any zone could put it is a mistake."""
LATE_SECONDS, LATE_GAPS = 60.0, 5
MAX_STRAYS = 5
"""More rows than this that are hours out of place show an unsorted file, and not mistakes."""


class Moment(NamedTuple):
    """When rows were read."""

    now: float
    written_at: float
    """When the file was last written, and at the latest now."""
    newest: float
    """The stream's newest stamp, or minus infinity."""
    is_live: bool
    """Whether the rows have only just been written."""


class Stamped(NamedTuple):
    """The rows' order, a stamp for each in that order, and what was wrong with their own times."""

    order: Integers
    stamps: Floats
    problem: str | None = None


def from_local(local: Floats, region: Region, recent: Floats) -> Floats:
    """The epoch seconds of local times in the file's order. Once they go back, a repeated hour is the second one."""
    first, second = region.to_utc(local), region.to_utc(local + HOUR) - HOUR
    times = np.append(recent, first)
    tie = TIE_SECONDS if median_gap(times) >= HOUR else -1.0
    for row in np.flatnonzero((second > first) & (region.to_local(second) == local)):
        at = len(recent) + row
        if at and times[at] < times[at - 1] + tie < second[row] + 2:
            times[at] = second[row]
    return times[len(recent) :]


def median_gap(times: Floats) -> float:
    """The usual seconds between rows, or NaN."""
    gaps = np.abs(np.diff(times[-200:]))
    return float(np.sort(gaps)[(len(gaps) - 1) // 2]) if len(gaps) else np.nan


def stamp_evenly(count: int, every: float, moment: Moment) -> Stamped:
    """Stamps for rows without times. They end when the file was written, and share the time since the last stamp."""
    end = max(moment.written_at, moment.newest + count * TIE_SECONDS)
    step = every if moment.newest == -np.inf else (end - moment.newest) / count
    return Stamped(np.arange(count), end - step * np.arange(count)[::-1])


def stamp(times: Floats, recent: Floats, moment: Moment) -> Stamped:
    """Rising stamps after the newest, for rows with these times. `recent` are the times of the rows before."""
    order, context = np.arange(len(times)), np.append(recent, times)
    own = _untied(context)[len(recent) :]
    sound = sound_rows(own, moment.now)
    if _is_unsorted(own, sound, moment.now):
        order = np.argsort(times, kind="stable")
        context = np.append(recent, times[order])
        own = _untied(context)[len(recent) :]
        sound = sound_rows(own, moment.now)
    gap, problem = np.nan_to_num(median_gap(context)), None
    # Of the last three rows one may be a mistake, so the clock is wrong only if the middle one agrees.
    last, middle = own[sound[-1]], np.sort(context[-3:])[(len(context[-3:]) - 1) // 2]
    is_late = moment.written_at - max(last, middle) > max(LATE_SECONDS, LATE_GAPS * gap)
    is_next = last - middle <= 1.5 * gap and (moment.is_live or middle > moment.written_at - LATE_SECONDS)
    is_ahead = last > moment.now and (middle > moment.now or is_next)
    if is_ahead or (is_late and (moment.is_live or own[sound[0]] <= moment.newest)):
        if abs(moment.written_at - last) > LATE_SECONDS:
            problem = "its times differ from this machine's clock, and were moved to meet it; check `timezone`"
        own = own + (moment.written_at - last)
        own[sound[-1]] = moment.written_at
    sound = sound[(own[sound] > moment.newest) & (own[sound] <= moment.now)]
    stamps = _filled_in(own, sound, gap, moment)
    if not problem and (np.abs(stamps - own) > LATE_SECONDS).any():
        problem = "a row whose time is out of order or in the future was stamped by its place in the file"
    return Stamped(order, stamps, problem)


def _untied(times: Floats) -> Floats:
    """The times, with each repeat of the one before a moment later."""
    rows = np.arange(len(times))
    return times + TIE_SECONDS * (rows - np.maximum.accumulate(rows * (np.diff(times, prepend=np.nan) != 0)))


def sound_rows(times: Floats, now: float) -> Integers:
    """The most rows whose times rise, leaving out any few that are far in the future."""
    rows = np.flatnonzero(times <= now + MAX_ZONE_ERROR)
    if 2 * len(rows) < len(times):
        rows = np.arange(len(times))
    if (np.diff(times[rows]) > 0).all():
        return rows
    ends: list[float] = []
    lengths = []
    for time in times[rows].tolist():
        lengths.append(length := bisect.bisect_left(ends, time))
        ends[length : length + 1] = [time]
    chosen: list[int] = []
    for row, length in zip(rows[::-1].tolist(), lengths[::-1], strict=True):
        if length == len(ends) - 1 - len(chosen):
            chosen.append(row)
    return np.array(chosen[::-1])


def _is_unsorted(times: Floats, sound: Integers, now: float) -> bool:
    strays = (np.abs(times - np.interp(np.arange(len(times)), sound, times[sound])) > 2 * HOUR) & (times <= now)
    return bool(strays.sum() > MAX_STRAYS or (np.diff(times) < 0).sum() > max(len(times) / 4, 2))


def _filled_in(times: Floats, sound: Integers, gap: float, moment: Moment) -> Floats:
    """The times of the sound rows, and for the others stamps between those of their neighbours."""
    count, step = len(times), max(gap, TIE_SECONDS)
    rows, anchors = sound.tolist(), times[sound].tolist()
    if moment.newest > -np.inf:
        rows, anchors = [-1, *rows], [moment.newest, *anchors]
    elif not rows or rows[0]:
        first = anchors[0] - step * (rows[0] + 1) if rows else moment.written_at - step * count
        rows, anchors = [-1, *rows], [first, *anchors]
    if left := count - 1 - rows[-1]:
        # Half a gap each leaves room for the next row's own time.
        end = max(min(anchors[-1] + left * step / 2, moment.written_at), anchors[-1] + left * TIE_SECONDS)
        rows, anchors = [*rows, count - 1], [*anchors, end]
    stamps = np.interp(np.arange(count), rows, anchors)
    if (np.diff(stamps, prepend=moment.newest) <= 0).any():  # many rows between two close anchors
        ramp = 1e-5 * np.arange(1, count + 1)
        stamps = np.maximum.accumulate(np.maximum(stamps - ramp, moment.newest)) + ramp
    return stamps
