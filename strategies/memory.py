"""A stream's long memory: the means of its points over minutes, five minutes and days of local time."""

from typing import Any

import numpy as np

from strategies.compiled import Floats, kernel
from strategies.delta_coding import BLOCK, compressed, decompress
from strategies.state import State, read_array, read_float, read_int, require

MINUTE, FIVE_MINUTES, HOUR, DAY = 60, 300, 3600, 86400
TIERS = {MINUTE: (2048, 40.0), FIVE_MINUTES: (36 * 288, 1500.0), DAY: (2048, 72000.0)}
"""For each width in seconds: the bins kept, and the gap between points below which the tier is worth keeping."""
BIN_LEAD = 7.0
"""Bins start this many seconds early, so that points stamped around a round time all fall in the same one."""


class Tier:
    """The means of the points in consecutive bins of one width, oldest first. A bin with no point holds NaN."""

    __slots__ = ("_code", "_coded", "_newest", "_size", "count", "last", "total", "width")
    _newest: Floats
    _size: int

    def __init__(
        self, width: int, means: Floats | None = None, last: int = 0, total: float = 0, count: int = 0
    ) -> None:
        self.width = width
        self._store(np.empty(0, np.float32) if means is None else means)
        self.last, self.total, self.count = last, float(total), count
        """The newest bin's number since 1970, and the sum and number of its points so far."""

    @property
    def means(self) -> Floats:
        """A new array, in 32 bits unless that would blur the stream's moves."""
        means = np.empty(self._coded + self._size, self._newest.dtype)
        decompress(self._code, means.view(np.uint32))
        means[self._coded :] = self._newest[: self._size]
        return means[-TIERS[self.width][0] :]

    def points(self) -> tuple[Floats, Floats]:
        """The local time of the middle of each bin that is not empty, and its mean."""
        means = self.means
        filled = np.flatnonzero(means == means)
        return (filled + (self.last - len(means) + 1.5)) * self.width - BIN_LEAD, means[filled].astype(float)

    def extend(self, local_times: Floats, values: Floats, recent_values: Floats) -> None:
        """Add points. `recent_values` are the stream's newest, which show how much precision it needs."""
        capacity = TIERS[self.width][0]
        means, last, self.total, self.count, needs_64_bits = _binned(
            local_times, values, recent_values, self.width, capacity, self.last, self.total, self.count
        )
        start = self._size + last - self.last - len(means) if self._size else 0
        if start + len(means) > len(self._newest) or (needs_64_bits and self._newest.itemsize < 8):
            kept = self.means[: -1 if start < self._size else None]
            joined = np.concatenate([kept, means], dtype=float if needs_64_bits else kept.dtype, casting="same_kind")
            self._store(joined[-capacity:])
        else:
            self._size = start + len(means)
            self._newest[start : self._size] = means
        self.last = last

    def _store(self, means: Floats) -> None:
        """The older means are compressed, since they are most of a watched stream's memory."""
        self._coded = max(len(means) - 1, 0) // BLOCK * BLOCK
        self._code = compressed(np.ascontiguousarray(means[: self._coded]).view(np.uint32)).copy()
        self._size, self._newest = len(means) - self._coded, np.empty(2 * BLOCK, means.dtype)
        self._newest[: self._size] = means[self._coded :]

    def state(self) -> State:
        return {"width": self.width, "means": self.means, "last": self.last, "total": self.total, "count": self.count}

    @classmethod
    def from_state(cls, state: State) -> "Tier":
        """The tier that `state` describes. Raises ValueError if that is misshapen."""
        means = read_array(state, "means", (None,), np.float32 if state["means"].itemsize == 4 else float)
        require(state["width"] in TIERS and len(means) and not np.isinf(means).any(), "means")
        last, count = read_int(state, "last", -(2**53)), read_int(state, "count", 1)
        return cls(state["width"], means, last, read_float(state, "total"), count)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tier, tuple(self.state().values())


class Memory:
    """The tiers that suit a stream's cadence. There are none while its recent points are all that it has had."""

    __slots__ = ("tiers",)

    def __init__(self) -> None:
        self.tiers: dict[int, Tier] = {}

    def extend(self, local_times: Floats, values: Floats, new: int, gap: float) -> None:
        """Take in the last `new` of these points. The others are the stream's recent ones, which start a new tier."""
        for width, (_, max_gap) in TIERS.items():
            if width in self.tiers:
                self.tiers[width].extend(local_times[-new:], values[-new:], values)
            elif gap < max_gap:
                self.tiers[width] = Tier(width)
                self.tiers[width].extend(local_times, values, values)

    def until(self, local_times: Floats, values: Floats) -> "Memory":
        """A copy without anything later than these points, which were the stream's recent ones at an earlier time."""
        earlier = Memory()
        for width, tier in self.tiers.items():
            last = int((local_times[-1] + BIN_LEAD) // width)
            means = tier.means
            kept = len(means) - max(tier.last - last, 0)
            if kept > 0:
                # The stored mean of the last bin may hold later points.
                inside = values[local_times + BIN_LEAD >= last * width]
                means[kept - 1] = inside.mean()
                earlier.tiers[width] = Tier(width, means[:kept], min(last, tier.last), inside.sum(), len(inside))
        return earlier


@kernel
def _binned(
    times: Floats, values: Floats, recent: Floats, width: int, capacity: int, last: int, total: float, count: int
) -> tuple[Floats, int, float, int, bool]:
    """The means from the open bin on, or the last `capacity`; the new open bin; and whether 32 bits are too few."""
    current = last if count else int((times[0] + BIN_LEAD) // width)
    end = current
    for time in times:
        end = max(end, int((time + BIN_LEAD) // width))
    first = max(current, end - capacity + 1)
    means = np.full(end - first + 1, np.nan)
    if count and current >= first:
        means[0] = total / count
    for index in range(len(times)):
        # When clocks go back, the repeated hour joins the open bin.
        if times[index] + BIN_LEAD >= (current + 1) * width:
            current, total, count = int((times[index] + BIN_LEAD) // width), 0.0, 0
        total, count = total + values[index], count + 1
        if current >= first:
            means[current - first] = total / count
    move, size = 0.0, min(len(recent), 32)
    for index in range(len(recent) - size + 1, len(recent)):
        move += abs(recent[index] - recent[index - 1]) / size
    needs_64_bits = False
    for mean in means:
        needs_64_bits |= abs(mean) > 1e38 or 0 < abs(mean) < 1e-30
    newest = abs(means[-1])
    return means, end, total, count, needs_64_bits or 0 < move < 1e-5 * newest
