"""Finds the write key, or mines one."""

import os
from pathlib import Path

import structlog

from crawler.errors import InputError
from crawler.game.keys import WriteKey, mine
from crawler.service.logs import conceal

log = structlog.get_logger()

FILE_NAME = "write_key"
QUICK_DIFFICULTY = 7
"""The least that the official crawler accepts; it takes a fraction of a second."""


def key_path(key_file: Path | None, state_folder: Path) -> Path:
    """The configured file; else systemd's credential, if it holds anything; else one in the state folder."""
    if key_file is not None:
        return key_file
    if credentials := os.environ.get("CREDENTIALS_DIRECTORY"):
        path = Path(credentials) / FILE_NAME
        if path.exists() and path.read_bytes().strip():
            return path
    return state_folder / FILE_NAME


def obtain_key(key_file: Path | None, state_folder: Path) -> WriteKey:
    path = key_path(key_file, state_folder)
    if key_file is None and not path.exists():
        while (key := mine(QUICK_DIFFICULTY, 100_000)) is None:
            pass
        write_key(key, path)
        log.info("key_mined", name=key.animal, path=str(path))
    return read_key(path)


def read_key(path: Path) -> WriteKey:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            key = WriteKey(file.read(200).strip())
    except OSError as error:
        raise InputError(f"Cannot read the write key's file: {error.strerror}. Check `key_file`.") from None
    if key.animal is None:
        raise InputError(f"{path} does not hold a valid write key: it should be one line, the key alone.")
    conceal(key.reveal())
    return key


def write_key(key: WriteKey, path: Path) -> None:
    """Readable by its owner alone from the first moment, and never half written."""
    draft = path.with_name(f"{path.name}.new")
    draft.unlink(missing_ok=True)
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(f"{key.reveal()}\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
