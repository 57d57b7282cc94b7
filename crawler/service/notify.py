"""Tells systemd how the service is doing, as sd_notify(3) describes."""

import contextlib
import os
import socket
from collections.abc import Callable

from crawler.runtime.jobs import Job

MAX_REPORT_SECONDS = 5.0


def notify(*assignments: str) -> None:
    """Send assignments such as READY=1 to systemd. It does nothing outside systemd."""
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, contextlib.suppress(OSError):
        channel.setblocking(False)
        channel.sendto("\n".join(assignments).encode(), "\0" + address[1:] if address[0] == "@" else address)


def watchdog_job(heartbeats: Callable[[], int], headline: Callable[[], str]) -> Job:
    """The job that pings the watchdog, but only while `heartbeats` rises, so that a stuck loop is restarted."""
    last_heartbeats = heartbeats()

    async def report() -> None:
        nonlocal last_heartbeats
        if heartbeats() != last_heartbeats:
            last_heartbeats = heartbeats()
            notify("WATCHDOG=1", f"STATUS={headline()}")

    allowed = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6
    return Job("watchdog", report, min(allowed / 4 or float("inf"), MAX_REPORT_SECONDS), wall_clock=True)
