"""Digests of a plugin's code, which tell whether it has been edited."""

import ast
import contextlib
import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

_OUR_PACKAGES = {"crawler", "strategies"}


def source_files(file: Path) -> set[Path]:
    """The file, and the modules and packages beside it that it imports, directly or through one another."""
    found, unread = {file}, [] if file.parent.name in ("site-packages", "dist-packages") else [file]
    while unread:
        for name in set(_imported_names(unread.pop())) - _OUR_PACKAGES:
            beside = {*file.parent.glob(f"{name}.py"), *file.parent.glob(f"{name}/**/*.py")}
            unread += beside - found
            found |= beside
    return found


def digest(files: Iterable[Path]) -> str:
    whole = hashlib.sha256()
    for file in sorted(files):
        with contextlib.suppress(OSError):  # a file that has gone changes the digest too
            whole.update(hashlib.sha256(file.read_bytes()).digest())
    return whole.hexdigest()[:16]


def _imported_names(file: Path) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return  # loading the file reports it
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
