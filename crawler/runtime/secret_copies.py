"""Copies of the secret files that a configuration names, for a service whose temporary user cannot read them.

The systemd units run this module as root before each start. It loads no plugin, and nothing from the service's folders.
"""

import contextlib
import hashlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from crawler.runtime.private_files import write_private

MAX_BYTES = 2**20


def readable_copy(path: Path) -> Path:
    """The copy of a configured file that was made for this service, or else the file itself."""
    copy = _copy_of(path)
    return copy if copy and copy.exists() else path


def copy_secrets(config_path: Path) -> None:
    """Copy the files into the unit's runtime folder. A mistake is left for the daemon to explain."""
    for path in _secret_files(config_path):
        with contextlib.suppress(OSError), path.open("rb") as file:
            if copy := _copy_of(path):
                write_private(copy, file.read(MAX_BYTES), for_folder_owner=True)


def _copy_of(path: Path) -> Path | None:
    folder = os.environ.get("RUNTIME_DIRECTORY", "").split(":")[0]
    return Path(folder, hashlib.sha256(bytes(path)).hexdigest()) if folder else None


def _secret_files(config_path: Path) -> Iterator[Path]:
    from ruamel.yaml import YAML

    # Nothing is reported, because the parser's errors quote the file.
    with contextlib.suppress(Exception):
        config = YAML().load(config_path)
        server = config.get("server") or {}
        for given in (
            *map(config.get, ("key_file", "sponsor_key_file")),
            *map(server.get, ("tls_key", "tls_certificate")),
        ):
            if given:
                yield config_path.resolve().parent / given


if __name__ == "__main__":
    copy_secrets(Path(sys.argv[1]))
