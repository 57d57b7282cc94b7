"""Logs the points that the community did not expect."""

import structlog

from crawler.game.names import Horizon

log = structlog.get_logger()


def log_surprise(threshold: float, horizon: Horizon, z: float, **details: object) -> None:
    if abs(z) > threshold:
        log.warning("surprise", stream=horizon.stream, delay=horizon.delay, z=round(z, 2), **details)
