"""Wires the TS-Arena player into the daemon."""

import numpy as np

from crawler.config.contests import ArenaSettings
from crawler.contests.ts_arena.client import KEY_HEADER
from crawler.contests.ts_arena.player import ArenaPlayer
from crawler.errors import InputError
from crawler.exchange.feeds.feed import FeedError
from crawler.exchange.feeds.tokens import read_token
from crawler.exchange.remote.transport import HttpTransport
from crawler.runtime.clock import Clock
from crawler.runtime.workers import ProcessWorkers
from crawler.service.process import ServiceProcess


def start_arena(process: ServiceProcess, settings: ArenaSettings, clock: Clock) -> ArenaPlayer:
    """Add the player's job to the process. Raises InputError if the API key cannot be read."""
    try:
        read_token(settings.token)
    except FeedError as error:
        raise InputError(f"Under ts_arena, {error}.") from None
    transport, rng = HttpTransport(settings.url, KEY_HEADER), np.random.default_rng()
    player = ArenaPlayer(
        settings, lambda: process.config, transport, clock, rng, process.database, ProcessWorkers(), process.events
    )
    process.stack.push_async_callback(transport.close)
    process.stack.push_async_callback(player.stop)
    process.jobs.append(player.job())
    return player
