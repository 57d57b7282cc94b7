"""A short summary of the offsets from UTC that a file's times state."""

import numpy as np

from strategies.compiled import Floats

MAX_ROWS = 512

Offsets = tuple[tuple[float, float], ...]


def summarise_offsets(times: Floats, offsets: Floats | None, earlier: Offsets = ()) -> Offsets:
    """Of rows that follow an earlier summary: the first and those beside each change, for `StreamFacts.offsets`."""
    if offsets is None or not (stated := np.isfinite(offsets)).any():
        return earlier
    rows = np.concatenate([np.reshape(earlier, (-1, 2)), np.column_stack([times[stated], offsets[stated]])])
    changes = np.flatnonzero(np.diff(rows[:, 1]))
    return tuple(map(tuple, rows[np.unique([0, *changes, *changes + 1])[-MAX_ROWS:]].tolist()))
