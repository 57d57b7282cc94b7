"""`crawler withdraw`: leaves horizons through the daemon if one is running, and otherwise directly."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crawler.config import Config
from crawler.errors import InputError, UnavailableError
from crawler.exchange.embedded.client import EmbeddedClient
from crawler.exchange.embedded.engine import Engine
from crawler.exchange.embedded.store import ExchangeStore
from crawler.exchange.interface import Exchange, ExchangeError
from crawler.game.names import Horizon
from crawler.play.discovery import WITHDRAWN
from crawler.play.ledger import Ledger, read_horizons
from crawler.runtime.clock import WallClock
from crawler.runtime.database import Database, FolderInUse, reading
from crawler.runtime.settings import matches
from crawler.service.connection import connect
from crawler.service.identity import PLAYER, check_none_was_lost, claim_ledger, key_path, read_key
from crawler.service.withdrawal_file import read_withdrawals, write_withdrawals

SECONDS_WITHOUT_PROGRESS = 20.0


@dataclass(frozen=True)
class WithdrawalResult:
    """The horizons that a withdrawal left."""

    horizons: list[Horizon]
    needs_recheck: bool = False
    """Whether a submission in quarantine may yet go live, with no daemon there to cancel it."""


async def withdraw(config: Config, folder: Path, patterns: tuple[str, ...]) -> WithdrawalResult:
    if not config.exchange.url and not _in_ledger(folder):
        raise InputError(f"No crawler has played from {folder} yet.")
    try:
        database = Database(folder)
    except FolderInUse:
        return await _through_daemon(folder, patterns)
    async with contextlib.AsyncExitStack() as stack:
        stack.callback(database.close)
        try:
            return await _without_daemon(config, folder, database, stack, patterns)
        except ExchangeError as error:
            raise UnavailableError(f"The exchange failed: {error}. Run this again to finish.") from None


async def _without_daemon(
    config: Config, folder: Path, database: Database, stack: contextlib.AsyncExitStack, patterns: tuple[str, ...]
) -> WithdrawalResult:
    if not (path := key_path(config.key_file, folder)).exists():
        check_none_was_lost(folder, PLAYER)
    key, ledger, foreign = read_key(path), Ledger(database), False
    claim_ledger(database, folder, key, config.exchange)
    stack.callback(database.save)
    active = set(read_horizons(database.connection, active_only=True))
    exchange: Exchange
    if config.exchange.url:
        exchange = remote = connect(config, key, WallClock(), database, stack)
        active |= await remote.active()
        foreign = not await remote.is_native()
    else:
        # Loaded on other terms than the daemon's, the exchange would lose the submissions that do not fit.
        settings = config.exchange.model_validate(database.recall("terms") or {})
        engine = Engine(settings, WallClock(), np.random.default_rng())
        ExchangeStore(database, engine)
        exchange = EmbeddedClient(engine, key.code, key.animal or key.code)
    _save_patterns(folder, patterns, [*active, *ledger.entries])
    leaving = sorted(horizon for horizon in active if matches(str(horizon), patterns))
    listed = await exchange.streams()
    for horizon in leaving:
        if horizon.stream in listed:
            await exchange.cancel(horizon)
        entry = ledger.edit(horizon)
        entry.playing, entry.cancel_owed, entry.reason = False, False, WITHDRAWN
    return WithdrawalResult(leaving, foreign)


async def _through_daemon(folder: Path, patterns: tuple[str, ...]) -> WithdrawalResult:
    def active() -> list[Horizon]:
        return [each for each in _in_ledger(folder, active_only=True) if matches(str(each), patterns)]

    leaving = remaining = active()
    _save_patterns(folder, patterns, _in_ledger(folder))
    idle = 0.0
    while remaining:
        await asyncio.sleep(0.5)
        before, remaining = remaining, active()
        idle = idle + 0.5 if len(remaining) >= len(before) else 0.0
        if idle > SECONDS_WITHOUT_PROGRESS:
            raise UnavailableError(f"The daemon has yet to leave {len(remaining)} horizons. It will keep trying.")
    return WithdrawalResult(leaving)


def _in_ledger(folder: Path, active_only: bool = False) -> list[Horizon]:
    with reading(folder) as connection:
        return read_horizons(connection, active_only)


def _save_patterns(folder: Path, patterns: tuple[str, ...], known: Sequence[Horizon]) -> None:
    for pattern in patterns:
        if pattern != "*::*" and not any(matches(str(horizon), (pattern,)) for horizon in known):
            raise InputError(f"No horizon that was played from {folder} matches {pattern.removeprefix('*::')!r}.")
    write_withdrawals(folder, [*read_withdrawals(folder), *patterns])
