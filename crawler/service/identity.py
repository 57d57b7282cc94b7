"""Finds the write key or mines one, and keeps a state folder to one key on one exchange."""

import os
from pathlib import Path

import structlog

from crawler.errors import InputError, UnavailableError
from crawler.exchange.settings import ExchangeSettings
from crawler.game.keys import WriteKey, mine
from crawler.play.ledger import read_horizons
from crawler.runtime.database import FILE_NAME, Database, has_table, read_note, reading
from crawler.runtime.private_files import write_private
from crawler.runtime.secret_copies import readable_copy
from crawler.service.logs import conceal
from crawler.service.units import unit_config

log = structlog.get_logger()

PLAYER, SPONSOR = "write_key", "sponsor_key"
"""The names of the keys' files."""
_NOTES = {PLAYER: "player", SPONSOR: "sponsor"}
QUICK_DIFFICULTY = 7
"""The least that the official crawler accepts; it takes a fraction of a second."""


def key_path(key_file: Path | None, state_folder: Path, name: str = PLAYER) -> Path:
    """The key's file: the configured one; else systemd's credential, if not empty; else one in the state folder."""
    if key_file is not None:
        return readable_copy(key_file)
    credentials: str | Path | None = os.environ.get("CREDENTIALS_DIRECTORY")
    if not credentials and name == PLAYER and (config := unit_config(state_folder)):
        credentials = config.parent  # outside the unit: the file that it loads as its credential
    if credentials:
        path = Path(credentials) / name
        if path.exists() and (not os.access(path, os.R_OK) or path.read_bytes().strip()):
            return path
    return state_folder / name


def obtain_key(key_file: Path | None, state_folder: Path, name: str = PLAYER) -> WriteKey:
    """The key, which is mined only for a folder that has never had one."""
    path = key_path(key_file, state_folder, name)
    if not path.exists():
        check_none_was_lost(state_folder, name)
    if key_file is None and not path.exists():
        while (key := mine(QUICK_DIFFICULTY, 100_000)) is None:
            pass
        try:
            write_key(key, path, for_folder_owner=True)
        except OSError as error:
            raise UnavailableError(f"Cannot keep a new key in {state_folder}: {error.strerror}.") from None
        log.info("key_mined", name=key.animal, code=key.code, path=str(path))
    return read_key(path)


def check_none_was_lost(folder: Path, name: str) -> None:
    """Raise InputError if the folder has been used with a key of this kind, whose file is now missing."""
    if not (folder / FILE_NAME).exists():
        return
    with reading(folder) as connection:
        used = read_note(connection, _NOTES[name]) if has_table(connection, "notes") else None
    if used:
        setting = "key_file" if name == PLAYER else "sponsor_key_file"
        config = unit_config(folder) if name == PLAYER else None
        place = config.with_name(name) if config else folder / name
        raise InputError(
            f"{folder} was used with the key of {used['name']}, which is missing. Put it back as {place}, or "
            f"give the --config whose `{setting}` names it. To start again with a new key, give another --state-dir."
        )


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


def write_key(key: WriteKey, path: Path, for_folder_owner: bool) -> None:
    write_private(path, f"{key.reveal()}\n".encode(), for_folder_owner)


def record_sponsor(database: Database, key: WriteKey) -> None:
    database.note(_NOTES[SPONSOR], {"name": key.animal, "code": key.code})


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
