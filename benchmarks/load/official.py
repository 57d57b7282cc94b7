"""The official crawler at its best: forecasting and submitting without a pause, and without its other work."""

import contextlib
import io
import time

import psutil

from crawler.game.keys import mine
from crawler.game.rules import DELAYS


def loopback_bytes() -> int:
    """With TCP's own overhead. Anything else that uses loopback meanwhile is counted too."""
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def official_costs(url: str, streams: int) -> tuple[float, float]:
    """Plays every horizon of so many streams once. Returns CPU seconds for a submission and bytes for a stream."""
    from microprediction import MicroCrawler

    from strategies.official_package import patch_official_package

    patch_official_package()
    with contextlib.redirect_stdout(io.StringIO()):
        crawler = MicroCrawler(mine(7, 10**8).reveal(), url, quietude=10**9)
        crawler.end_time = time.time() + 3600
        started, sent = time.process_time(), loopback_bytes()
        for name in (f"stream_{index}.json" for index in range(streams)):
            for delay in DELAYS:
                crawler.predict_and_submit(name, delay, crawler.get_lagged_times(name))
    return (time.process_time() - started) / (streams * len(DELAYS)), (loopback_bytes() - sent) / streams
