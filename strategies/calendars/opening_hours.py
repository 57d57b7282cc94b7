"""Learns which parts of the week a stream has points in, by a vote among its recent weeks."""

import numpy as np
from numpy.typing import NDArray

from strategies.calendars.durations import DAY, HOUR, WEEK
from strategies.calendars.intervals import mean_gap
from strategies.calendars.public_holidays import holidays_between
from strategies.calendars.weekly import SUNDAY, Weekly
from strategies.compiled import Floats, Integers

Flags = NDArray[np.bool_]

BIN = 300.0
"""The narrowest bin in seconds. Finer edges come from the points themselves."""
MIN_CLOSURE = 1200.0
WEEKS = 10
DECAY = 0.8
"""A week's vote, relative to the next week's."""
PRIOR = 1.2
"""The vote, in weeks, of the same time on the other days."""
OPEN_SHARE = 0.42
_WEEKEND = np.array([True, False, False, False, False, False, True])


def learn_weekly(local: Floats, older: Floats, interval: float | None, holiday_code: str | None) -> Weekly | None:
    """The weekly schedule that explains the stream's gaps, if one does. `older` are rough times of earlier points."""
    gaps = np.diff(local[-513:])
    grid = _grid(local, gaps, interval)
    # With no grid, each open bin is a slot with a time of its own.
    spacing, phase = grid or (3 * BIN if np.quantile(gaps, 0.1) >= 6 * BIN else BIN, 0.0)
    width = max(spacing, BIN)
    origin = SUNDAY + phase - spacing / 2
    per_day = round(DAY / width)
    recent = ((local - origin) // width).astype(np.int64)
    bins = np.concatenate([((older - origin) // width).astype(np.int64), recent])
    if holiday_code and not _skips_holidays(bins // per_day + 3, holiday_code):
        holiday_code = None

    seen, known = _recent_weeks(bins, per_day, holiday_code)
    is_open = _vote(seen, known, per_day)
    if grid:
        for begin, end in zip(*_runs(~is_open), strict=True):
            is_open[begin:end] = (end - begin + 1) * width < MIN_CLOSURE
    if is_open[recent[-16:] % len(is_open)].mean() < 0.6:
        return None
    if not (holiday_code and is_open.all()) and not _explains(is_open, seen, known, width):
        return None

    offsets = (local - origin) % width
    if grid and spacing == width:
        begins, ends = _runs(is_open)
        starts, counts = begins * width + phase, ends - begins
    elif not grid:
        slots = np.flatnonzero(is_open)
        latest = np.full(per_day, width / 2)
        latest[recent % per_day] = offsets
        starts, counts = slots * width + latest[slots % per_day] - width / 2, np.ones_like(slots)
    else:
        begins, ends = _runs(is_open)
        # The history begins and ends part way through a bin, which says nothing of that edge.
        after, before = recent > recent[0], recent < recent[-1]
        opening = _edge(begins, recent[after], offsets[after], per_day, np.fmin, spacing / 2)
        closing = _edge(ends - 1, recent[before], offsets[before], per_day, np.fmax, width - spacing / 2)
        if interval and width % interval == 0:
            opening = (opening // spacing + 0.5) * spacing
        starts = begins * width + opening + origin - SUNDAY
        counts = np.maximum(np.rint(((ends - 1 - begins) * width + closing - opening) / spacing), 0).astype(int) + 1
    return Weekly(np.round(starts, 6), np.append(0, np.cumsum(counts)), spacing, holiday_code)


def _grid(local: Floats, gaps: Floats, interval: float | None) -> tuple[float, float] | None:
    """The seconds between points in a session, and how long after a round time they come. None for no grid."""
    recent = np.sort(gaps[-32:])
    short = float(recent[len(recent) // 4])
    if interval is None and short < 0.8 * BIN and (inside := gaps[gaps < MIN_CLOSURE]).any():
        spacing = min(mean_gap(inside), BIN - 1)
        return spacing, spacing / 2
    minutes = [round(gap / 60) * 60.0 for gap in (recent[0], short)]
    for spacing in [DAY] if short > 0.75 * DAY else filter(None, [interval, *minutes]):
        drift = (local[-16:] - local[-1] + spacing / 2) % spacing - spacing / 2
        # Slots such as 09:00, 10:00 and 14:30 have a usual gap, but lie on no one grid.
        aligned = np.mean(np.abs(drift - np.median(drift)) < min(spacing / 5, HOUR / 3)) > 0.8
        if spacing == DAY or (spacing < BIN and spacing == interval) or (aligned and DAY % spacing == 0):
            phase = float(local[-1] + np.median(drift[-3:] if spacing == DAY else drift)) % spacing
            return spacing, phase - spacing * (phase > 0.999 * spacing)
    return None


def _skips_holidays(days: Integers, code: str) -> bool:
    """Whether most of the holidays that fell on the stream's working days, outside long outages, had no points."""
    holidays = holidays_between(code, days[0] + 1, days[-1])
    weekdays = np.bincount(days[np.append(True, np.diff(days) > 0)] % 7, minlength=7)
    holidays = holidays[weekdays[holidays % 7] > weekdays.max() / 4]
    following = days.searchsorted(holidays)
    worked = days[following] == holidays
    return bool((~worked & (days[following] - days[following - 1] <= 11)).sum() > worked.sum())


def _recent_weeks(bins: Integers, per_day: int, holiday_code: str | None) -> tuple[Flags, Flags]:
    """By week and bin: whether there was a point, and whether that says anything of the schedule."""
    per_week = 7 * per_day
    weeks = min(int(bins[-1] // per_week - bins[0] // per_week) + 1, WEEKS)
    first = (int(bins[-1]) // per_week + 1 - weeks) * per_week
    seen, known = np.zeros((2, weeks * per_week), bool)
    seen[bins[bins >= first] - first] = True
    known[max(bins[0] - first, 0) : bins[-1] - first + 1] = True
    if holiday_code:
        day = first // per_day + 3
        known.reshape(-1, per_day)[holidays_between(holiday_code, day, day + 7 * weeks) - day] = False
    seen, known = (seen & known).reshape(weeks, -1), known.reshape(weeks, -1)
    known[:-1] &= seen[:-1].any(axis=1, keepdims=True)
    if per_day % 24 == 0:
        _undo_clock_change(seen, known, per_day // 24)
    return seen, known


def _undo_clock_change(seen: Flags, known: Flags, hour: int) -> None:
    """Move earlier weeks by an hour where they then match the later ones at two more edges."""
    latest, covered = seen[-1].copy(), known[-1].copy()
    for week in range(len(seen) - 2, -1, -1):
        errors = np.count_nonzero((seen[week] != latest) & known[week] & covered)
        for shift in (hour, -hour) if errors >= 2 * hour else ():
            moved, moved_known = np.roll(seen[week], shift), np.roll(known[week], shift)
            if np.count_nonzero((moved != latest) & moved_known & covered) <= errors - 2 * hour:
                seen[week], known[week] = moved, moved_known
                break
        latest, covered = np.where(covered, latest, seen[week]), covered | known[week]


def _vote(seen: Flags, known: Flags, per_day: int) -> Flags:
    """Whether each bin of the week is open. Where few weeks are known, the other days fill in."""
    hits, chances = seen.sum(axis=0).reshape(7, -1), known.sum(axis=0).reshape(7, -1)
    active = seen.reshape(-1, per_day).any(axis=1)
    daily_hits = hits.sum(axis=0)
    daily = daily_hits / np.maximum(known.reshape(-1, per_day)[active].sum(axis=0), 1)
    # One empty Monday is a holiday; one empty Sunday is a weekend.
    working = hits.any(axis=1) | (chances.min(axis=1) < np.where(_WEEKEND, 1, 2))
    weights = DECAY ** np.arange(len(seen) - 1.0, -1, -1)
    prior = (working[:, None] * daily).ravel()
    share = (weights @ seen + PRIOR * prior) / (weights @ known + PRIOR)
    repeats = (hits > 1) | ((daily_hits > 1) & (daily >= 0.5))
    return (share > OPEN_SHARE) & repeats.ravel()


def _explains(is_open: Flags, seen: Flags, known: Flags, width: float) -> bool:
    """Whether the closed bins account for the stream's gaps better than outages and chance do."""

    def timeline(week: Flags) -> Flags:
        return np.broadcast_to(week.ravel(), known.shape)[known]

    expected, points = timeline(is_open), np.flatnonzero(seen[known])
    kept = points[expected[points]]
    if len(kept) < max(0.85 * len(points), 2):
        return False
    missed = np.diff(np.cumsum(expected)[kept]) - 1
    closed = np.diff(kept) - 1 - missed
    # An outage counts as one closure, however long it is.
    unexplained = np.minimum(missed, closed.max()).sum()
    if width == DAY and np.array_equal(is_open, ~_WEEKEND):
        return bool(closed.sum() >= max(unexplained, 1))

    # A gap is evidence only where it recurs: in another week, or at that time of every day.
    empty = (known & ~seen).sum(axis=0).reshape(7, -1)
    recurs = (empty > 1) | ((empty.sum(axis=0) > 1) & ~seen.any(axis=0).reshape(7, -1).any(axis=0))
    evidence = np.diff(np.cumsum(timeline(recurs) & ~expected)[kept]) * (missed <= 0.1 * closed)
    if np.count_nonzero(evidence) < 2:
        return False
    length = np.sort(evidence)[-2]
    repeats, explained = np.count_nonzero(evidence >= length / 2), np.minimum(evidence, length).sum()
    if (length + 1) * width < MIN_CLOSURE or unexplained > 0.5 * len(kept):
        return False
    if width == DAY:
        return bool(np.count_nonzero(evidence) >= 3 and explained >= unexplained * (1 if repeats >= 8 else 3))
    # Where points go missing at random, or are merely sparse at night, a few gaps recur by chance.
    if np.count_nonzero(np.diff(points) - 1 >= length / 2) > 2 * repeats + 1 or (explained < 8 and missed.any()):
        return False
    if width <= HOUR and length * width >= 6 * HOUR:
        return bool(explained >= unexplained)
    return bool(repeats >= 20 or (np.count_nonzero(evidence) >= 3 and explained >= 3 * unexplained))


def _runs(flags: Flags) -> tuple[Integers, Integers]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _edge(edges: Integers, bins: Integers, offsets: Floats, per_day: int, pick: np.ufunc, default: float) -> Floats:
    """How far into each of these bins of the week the first or last point comes, pooled by time of day."""
    inside = np.isin(bins % (7 * per_day), edges, kind="table")
    found = np.full(per_day, np.nan)
    pick.at(found, bins[inside] % per_day, offsets[inside])
    return np.nan_to_num(found[edges % per_day], nan=default)


def may_close(times: Floats, gaps: Floats, gap: float, holidays: bool) -> bool:
    """Whether there are enough long gaps for a weekly schedule to be worth looking for."""
    long = max(1.4 * min(gap, DAY), MIN_CLOSURE)
    if not len(gaps) or (longest := gaps.max()) < long:
        return False
    if holidays and longest > DAY:
        return True
    first = int(times.searchsorted(times[-1] - WEEKS * WEEK))
    needed = max((times[-1] - times[first]) / WEEK / 2, 1 if gap > 0.75 * DAY else 2)
    return bool(np.count_nonzero(gaps[first:] >= long) >= needed)
