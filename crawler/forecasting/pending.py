"""Tracks pending forecasts: which one a later point will be scored against."""

import numpy as np

from strategies.calendars import LATENCY
from strategies.compiled import Floats, kernel

SLOTS = 16
_FROM, _UNTIL = 0, 1


def new_spans(tracks: int) -> Floats:
    """For each track and slot, when the forecast kept there is live: between two times, or at one count of points."""
    return np.full((tracks, SLOTS, 2), -np.inf)


@kernel
def claim_slot(spans: Floats, time: float, delay: int, wanted: bool) -> int:
    """The slot for the forecast made at `time`, or -1: of a long horizon's forecasts only a sample is kept."""
    live_at = time + LATENCY + delay
    newest, free = -np.inf, -1
    for slot in range(SLOTS):
        if spans[slot, _UNTIL] == np.inf:
            spans[slot, _UNTIL] = live_at
        if spans[slot, _UNTIL] <= time:
            free = slot
        newest = max(newest, spans[slot, _FROM])
    if not wanted or free < 0 or live_at - newest < delay / (SLOTS - 3):
        return -1
    spans[free, _FROM], spans[free, _UNTIL] = live_at, np.inf
    return free


@kernel
def live_slot(spans: Floats, time: float) -> int:
    """The slot of the forecast that is live for a point that arrives at `time`, or -1."""
    for slot in range(SLOTS):
        if spans[slot, _FROM] <= time < spans[slot, _UNTIL]:
            return slot
    return -1


@kernel
def claim_step_slot(spans: Floats, count: int, step: int) -> int:
    """The slot for the forecast of the point `step` after this count, or -1. Only an evenly spaced few are kept."""
    free = -1
    for slot in range(SLOTS):
        if spans[slot, _UNTIL] == -np.inf:
            free = slot
        elif count - spans[slot, _FROM] < step / (SLOTS - 3):
            return -1
    if free >= 0:
        spans[free, _FROM], spans[free, _UNTIL] = count, count + step
    return free


@kernel
def take_matured(span: Floats, count: int) -> int:
    """How many points ago the point of a `claim_step_slot` came, which frees the slot; -1 if it has not come."""
    if not 0 < span[_UNTIL] <= count:
        return -1
    age, span[_UNTIL] = count - int(span[_UNTIL]), -np.inf
    return age
