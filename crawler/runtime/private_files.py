"""Files that only their owner can read."""

import os
import stat
from pathlib import Path

PRIVATE = 0o600


def write_private(path: Path, content: bytes, for_folder_owner: bool = False) -> None:
    """Write a file atomically. With `for_folder_owner`, root hands it to the service that owns its folder."""
    temporary = path.with_name(f"{path.name}.new")
    temporary.unlink(missing_ok=True)
    with os.fdopen(_create(temporary, for_folder_owner), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    temporary.replace(path)


def create_private(path: Path) -> None:
    """Create an empty file for its folder's owner, or take away what others may do with the one that is there."""
    try:
        os.close(_create(path, for_folder_owner=True))
    except FileExistsError:
        restrict(path)


def restrict(path: Path) -> None:
    """Take away what others may do with a file, if it exists."""
    if path.exists() and (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
        path.chmod(mode & 0o700)


def _create(path: Path, for_folder_owner: bool) -> int:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, PRIVATE)
    folder = path.parent.stat()
    if for_folder_owner and os.geteuid() == 0 and folder.st_uid != 0:
        os.fchown(descriptor, folder.st_uid, folder.st_gid)
    return descriptor
