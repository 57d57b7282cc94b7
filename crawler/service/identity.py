"""Finds the write key or mines one, and keeps a state folder to one key on one exchange."""

import os
from pathlib import Path

import structlog

from crawler.errors import InputError, UnavailableError
from crawler.exchange.settings import ExchangeSettings
from crawler.game.keys import WriteKey, mine
from crawler.play.ledger import read_horizons
from crawler.runtime.database import FILE_NAME, Database
from crawler.service.logs import conceal

log = structlog.get_logger()

PLAYER, SPONSOR = "write_key", "sponsor_key"
"""The names of the keys' files."""
QUICK_DIFFICULTY = 7
"""The least that the official crawler accepts; it takes a fraction of a second."""


def key_path(key_file: Path | None, state_folder: Path, name: str = PLAYER) -> Path:
    """The key's file: the configured one; else systemd's credential, if not empty; else one in the state folder."""
    if key_file is not None:
        return key_file
    if credentials := os.environ.get("CREDENTIALS_DIRECTORY"):
        path = Path(credentials) / name
        if path.exists() and path.read_bytes().strip():
            return path
    return state_folder / name


def obtain_key(key_file: Path | None, state_folder: Path, name: str = PLAYER) -> WriteKey:
    path = key_path(key_file, state_folder, name)
    if key_file is None and not path.exists():
        while (key := mine(QUICK_DIFFICULTY, 100_000)) is None:
            pass
        try:
            write_key(key, path)
        except OSError as error:
            raise UnavailableError(f"Cannot keep a new key in {state_folder}: {error.strerror}.") from None
        log.info("key_mined", name=key.animal, code=key.code, path=str(path))
    return read_key(path)


def read_key(path: Path) -> WriteKey:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            key = WriteKey(file.read(200).strip())
    except OSError as error:
        raise InputError(
            f"Cannot read the write key's file: {error.strerror}. Check `key_file`, or see `crawler key`."
        ) from None
    if key.animal is None:
        raise InputError(f"{path} does not hold a valid write key: it should be one line, the key alone.")
    conceal(key.reveal())
    return key


def write_key(key: WriteKey, path: Path) -> None:
    """Write a key atomically, in a file that only its owner can ever read."""
    temporary = path.with_name(f"{path.name}.new")
    temporary.unlink(missing_ok=True)
    with os.fdopen(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(f"{key.reveal()}\n")
        file.flush()
        os.fsync(file.fileno())
    temporary.replace(path)


def claim_ledger(database: Database, folder: Path, key: WriteKey, exchange: ExchangeSettings) -> None:
    """Record who plays from this folder. Raises InputError if its ledger is another key's or exchange's."""
    player = database.recall("player")
    if player and read_horizons(database.connection):
        advice = f"To start a new ledger, give another --state-dir, or move {FILE_NAME} out of it."
        if player["code"] != key.code:
            raise InputError(f"{folder} holds the ledger of another key, {player['name']}'s. {advice}")
        if (url := player.get("url")) != exchange.url and not (url and exchange.url and url == exchange.moved_from):
            if url and exchange.url:
                advice = f"If it has only moved, put that address in exchange.moved_from. {advice}"
            elif url:
                advice = f"To go on with it, give the --config that has this exchange.url. {advice}"
            raise InputError(f"{folder} holds the ledger of play on {url or 'the embedded exchange'}. {advice}")
    database.note("player", {"name": key.animal, "code": key.code, "url": exchange.url})
