"""Turns regions and calendars into the named arrays and scalars in which they are saved, and back."""

from dataclasses import asdict

import numpy as np

from strategies.calendars.calendar import Calendar
from strategies.calendars.intervals import Interval
from strategies.calendars.monthly import Monthly
from strategies.calendars.region import UTC, Region
from strategies.calendars.weekly import Weekly
from strategies.calendars.zones import Transitions
from strategies.state import State, read_array, read_float, read_int, require


def region_state(region: Region) -> State:
    """The region in plain lists and text, so that two states can be compared."""
    name, holidays, observed = region.__reduce__()[1]
    changes = observed and [observed.utc.tolist(), observed.offsets.tolist()]
    return {"name": name, "holidays": holidays, "changes": changes}


def read_region(state: State) -> Region:
    """The region that `region_state` describes."""
    return Region(state["name"], state["holidays"], state["changes"] and Transitions.of(*state["changes"]))


def calendar_state(calendar: Calendar) -> State:
    """The calendar, without its region."""
    return asdict(calendar.schedule) | {
        "is_local": calendar.clock is calendar.region,
        "gap": calendar.gap,
        "is_regular": calendar.is_regular,
        "is_known": calendar.is_known,
    }


def read_calendar(state: State, region: Region) -> Calendar:
    """The calendar that `calendar_state` describes."""
    schedule: Interval | Weekly | Monthly
    if "starts" in state:
        starts = read_array(state, "starts", (None,))
        firsts = read_array(state, "firsts", (len(starts) + 1,), np.int64)
        schedule = Weekly(starts, firsts, read_float(state, "spacing"), state["holiday_code"])
    elif "days" in state:
        schedule = Monthly(tuple(state["days"]), read_int(state, "stride", 1), state["roll"], state["holiday_code"])
    else:
        schedule = Interval(read_float(state, "spacing"))
    gap = read_float(state, "gap")
    require(gap > 0 and schedule.spacing > 0, "calendar")
    clock = region if state["is_local"] else UTC
    return Calendar(region, schedule, clock, gap, bool(state["is_regular"]), bool(state["is_known"]))
