"""Mines a write key on every core."""

import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from functools import partial

from crawler.game.keys import WriteKey, expected_attempts, mine
from crawler.runtime.text import duration

BATCH = 2**18


def mine_in_parallel(difficulty: int, report: Callable[[str], None]) -> WriteKey:
    """Mine a key of at least this difficulty. `report` receives a line of progress now and then."""
    expected, cores = expected_attempts(difficulty), len(os.sched_getaffinity(0))
    started, tried = time.monotonic(), 0
    with multiprocessing.Pool(cores, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        while True:
            for key in pool.imap_unordered(partial(mine, difficulty), [BATCH] * 4 * cores):
                if key is not None:
                    return key
                tried += BATCH
            rate = tried / (time.monotonic() - started)
            # Attempts are independent, so the expected wait never shrinks.
            report(
                f"{tried / 1e6:,.0f} million keys tried, {rate / 1e6:.1f} million a second on {cores} cores; "
                f"one of difficulty {difficulty} takes {duration(expected / rate)} on average"
            )
