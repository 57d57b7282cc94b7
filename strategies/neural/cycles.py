"""Lays a series out by each of its cycles, so that the same phase of earlier cycles can be looked up.

A cycle is a row of cells, cut into turns of `period` cells. Each turn has a class, such as its weekday, and is
compared only with earlier turns of the same class. Cells are placed by local time, so gaps do not shift them.
"""

from typing import NamedTuple

import numpy as np

from strategies.compiled import Floats, Integers, kernel
from strategies.memory import BIN_LEAD, DAY, FIVE_MINUTES

SHARP, BROAD, MINOR, LIKE_DAYS, MAJOR = range(5)
"""The two periods found in the data; the day; days of the same kind, working or not; and the week.
For daily points BROAD is the month, MINOR the week and MAJOR the year. For rarer points MINOR is the year."""
CYCLES = 5
YEAR = 365.2425 * DAY
MIN_DAILY_GAP, MIN_WEEKLY_GAP = 0.8 * DAY, 1.5 * DAY
MAX_TURNS = 96
"""Of a found cycle, before the points that are replayed."""
ONE_CLASS, BY_KIND_OF_DAY, BY_WEEKDAY = range(3)
SUNDAY = 6


class Cycle(NamedTuple):
    """One layout. It has no cells if the series has no such cycle."""

    cells: Floats
    """NaN where there was no point."""
    period: int
    classes: Integers
    """For each turn."""
    positions: Floats
    """Of each point and then each target, in cells."""
    target_classes: Integers


@kernel
def lay_out(
    times: Floats,
    scaled: Floats,
    gap: float,
    older: Floats,
    older_last: int,
    periods: Integers,
    replayed: int,
    leads: Floats,
    holidays: Floats,
) -> list[Cycle]:
    """The cycles of a series. `times` are local, those of the points and then those of the targets.

    `older` holds five-minute means up to the bin `older_last`, and `leads` the points from the last to each target.
    `holidays` are ascending local day numbers.
    """
    count, nothing = len(scaled), older[:0]
    by_rows = _row_positions(times, count, gap, leads)
    now = by_rows[count - 1] - replayed
    sharp = _cycle(by_rows, scaled, nothing, 0, periods[SHARP], now - MAX_TURNS * periods[SHARP], ONE_CLASS, holidays)
    broad = _cycle(by_rows, scaled, nothing, 0, periods[BROAD], now - MAX_TURNS * periods[BROAD], ONE_CLASS, holidays)
    if gap < MIN_DAILY_GAP:
        bins_in_a_cell = min(max(round(gap / FIVE_MINUTES), 1), 4)
        period = DAY // (FIVE_MINUTES * bins_in_a_cell) if len(older) else round(DAY / max(gap, FIVE_MINUTES))
        positions = _clock_positions(times, count, gap, DAY / period)
        cells, first = _merged(older, older_last, bins_in_a_cell)
        minor = _cycle(
            positions, scaled, cells, first, period, positions[count - 1] - 100 * period, ONE_CLASS, holidays
        )
        first_day = round((positions[count - 1] - minor.positions[count - 1]) / period)
        like_days = _reclassed(minor, count, first_day, BY_KIND_OF_DAY, holidays)
        major = _reclassed(minor, count, first_day, BY_WEEKDAY, holidays)
    elif gap < MIN_WEEKLY_GAP:
        days, in_month, in_year = _date_positions(times)
        broad = _cycle(in_month, scaled, nothing, 0, 31, in_month[count - 1] - 2600, ONE_CLASS, holidays)
        minor = _cycle(days, scaled, nothing, 0, 1, days[count - 1] - 3000, BY_WEEKDAY, holidays)
        like_days = _cycle(days, scaled, nothing, 0, 1, days[count - 1] - 3000, BY_KIND_OF_DAY, holidays)
        major = _cycle(in_year, scaled, nothing, 0, 366, in_year[count - 1] - 3000, ONE_CLASS, holidays)
    else:
        period, positions = round(YEAR / gap), np.empty(len(times))
        for index in range(len(times)):
            position = (times[index] - times[count - 1]) * (period / YEAR)
            positions[index] = np.rint(position) if period < 30 else position
        minor = _cycle(positions, scaled, nothing, 0, period * (period > 1), -3000.0, ONE_CLASS, holidays)
        like_days = major = _cycle(positions, scaled, nothing, 0, 0, -3000.0, ONE_CLASS, holidays)
    return [sharp, broad, minor, like_days, major]


@kernel
def _row_positions(times: Floats, count: int, gap: float, leads: Floats) -> Floats:
    """Row numbers, which leave room for the missing points of a regular stream."""
    positions, whole = np.empty(len(times)), 0
    for index in range(max(count - 64, 1), count):
        gaps = (times[index] - times[index - 1]) / gap
        whole += abs(gaps - round(gaps)) < 0.2 and gaps > 0.5
    is_regular = whole > 0.9 * min(count - 1, 64) and times[count - 1] - times[0] < 1.3 * gap * count
    positions[0], rows, row, later = 0.0, np.empty(count - 1, np.int64), 0, times[1:]
    for index in range(count - 1):
        apart = later[index] - times[index]
        rows[index] = np.int64(np.rint(apart / gap)) if is_regular and apart > 1.5 * gap else 1
    for index in range(count - 1):
        row += rows[index]
        positions[index + 1] = row
    for target in range(len(leads)):
        positions[count + target] = positions[count - 1] + leads[target]
    return positions


@kernel
def _clock_positions(times: Floats, count: int, gap: float, width: float) -> Floats:
    """Cells since 1970. Where each cell has one point, the points fall on whole positions."""
    middle = (width / 2 if gap < width / 2 else (times[count - 1] + BIN_LEAD) % width) - BIN_LEAD
    positions = np.empty(len(times))
    for index in range(len(times)):
        positions[index] = (times[index] - middle) * (1 / width)
    return positions


@kernel
def _date_positions(times: Floats) -> tuple[Floats, Floats, Floats]:
    """Each time's day; its place in months of 31 cells, the later days counted from the end; and in years of 366."""
    days, in_month, in_year = np.empty(len(times)), np.empty(len(times)), np.empty(len(times))
    for index in range(len(times)):
        day = int((times[index] + BIN_LEAD) // DAY)
        # Years start in March, which puts the leap day last.
        year = int((day + 719470) // 365.2425)
        year -= _first_of_march(year) > day
        since_march = day - _first_of_march(year)
        month = (5 * since_march + 2) // 153
        start = (153 * month + 2) // 5
        end = min((153 * month + 155) // 5, _first_of_march(year + 1) - _first_of_march(year))
        place = since_march - start if since_march - start < 20 else 31 - (end - since_march)
        days[index], in_month[index], in_year[index] = day, 31 * (12 * year + month) + place, 366 * year + since_march
    return days, in_month, in_year


@kernel
def _first_of_march(year: int) -> int:
    """As days since 1970."""
    return 365 * year + year // 4 - year // 100 + year // 400 - 719468


@kernel
def _merged(bins: Floats, last: int, size: int) -> tuple[Floats, int]:
    """The means of each `size` bins, and the number of the first."""
    first_bin = last - len(bins) + 1
    if size == 1 or not len(bins):
        return bins, first_bin
    first = first_bin // size
    cells = np.empty(last // size - first + 1, np.float32)
    for cell in range(len(cells)):
        start, total, filled = (first + cell) * size - first_bin, 0.0, 0
        for value in bins[max(start, 0) : start + size]:
            if value == value:
                total, filled = total + value, filled + 1
        cells[cell] = total / filled if filled else np.nan
    return cells, first


@kernel
def _cycle(
    positions: Floats,
    scaled: Floats,
    older: Floats,
    older_first: int,
    period: int,
    start: float,
    classing: int,
    holidays: Floats,
) -> Cycle:
    """The points from position `start` on, each averaged into its cell, after the `older` cells."""
    count = len(scaled)
    start = max(start, min(positions[0], older_first) if len(older) else positions[0])
    if period == 0 or positions[count - 1] - start < 0.75 * period:
        return Cycle(older[:0], 0, np.zeros(0, np.int64), positions, np.zeros(0, np.int64))
    first_turn = int((start + 0.5) // period)
    origin = first_turn * period
    # A turn to spare lets a smoother look past the newest point, into the turn before.
    cells = np.full((int((positions[count - 1] + 0.5) // period) + 2 - first_turn) * period, np.nan, np.float32)
    source, place = older[max(origin - older_first, 0) :], cells[max(older_first - origin, 0) :]
    for index in range(min(len(source), len(place))):
        place[index] = source[index]
    own = np.empty(len(positions))
    for index in range(len(positions)):
        own[index] = positions[index] - origin
    current, total, filled = np.uint64(len(cells)), 0.0, 0
    for index in range(count):
        if -0.5 <= own[index] < len(cells) - 0.5:
            cell = np.uint64(own[index] + 0.5)
            if cell != current:
                current, total, filled, cells[cell] = cell, float(scaled[index]), 1, scaled[index]
            else:
                total, filled = total + scaled[index], filled + 1
                cells[cell] = total / filled
    plain = Cycle(cells, period, np.zeros(0, np.int64), own, np.zeros(0, np.int64))
    return _reclassed(plain, count, first_turn, classing, holidays)


@kernel
def _reclassed(cycle: Cycle, count: int, first_day: int, classing: int, holidays: Floats) -> Cycle:
    """The same cells, with each turn taken as a day and classed. A week's classes need most of a week."""
    period, targets = cycle.period, cycle.positions[count:]
    if period == 0 or (classing != ONE_CLASS and cycle.positions[count - 1] < 6 * period):
        return Cycle(cycle.cells[:0], 0, cycle.classes, cycle.positions, cycle.target_classes)
    classes, target_classes = np.zeros(len(cycle.cells) // period, np.int64), np.zeros(len(targets), np.int64)
    for turn in range(len(classes) if classing != ONE_CLASS else 0):
        classes[turn] = _class_of(first_day + turn, classing, holidays)
    for index in range(len(targets) if classing != ONE_CLASS else 0):
        target_classes[index] = _class_of(first_day + int((targets[index] + 0.5) // period), classing, holidays)
    return Cycle(cycle.cells, period, classes, cycle.positions, target_classes)


@kernel
def _class_of(day: int, classing: int, holidays: Floats) -> int:
    """A holiday counts as a Sunday."""
    weekday = (day + 3) % 7
    for holiday in holidays:
        weekday = SUNDAY if holiday == day else weekday
    return weekday if classing == BY_WEEKDAY else int(weekday >= SUNDAY - 1)


@kernel
def turns_back(cycle: Cycle, position: float, own_class: int, known: float) -> int:
    """How many turns before `position` the newest one of its class lies that is known, or 0 if there is none."""
    period = cycle.period
    back = max(int(np.ceil((position - known) / period - 1e-6)), 1)
    turn = int(np.floor((position + 0.5) / period)) - back
    while turn >= 0 and cycle.classes[turn] != own_class:
        turn, back = turn - 1, back + 1
    return back if turn >= 0 else 0
