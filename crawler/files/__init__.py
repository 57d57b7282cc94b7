"""The one place that reads users' data files. docs/files.md lists the forms and the limits."""

from collections.abc import Sequence
from pathlib import Path

from crawler.files.model import FileFormat, Recording

__all__ = ["FileFormat", "Recording", "read_recordings"]


def read_recordings(paths: Sequence[Path], format: FileFormat = FileFormat()) -> list[Recording]:  # noqa: B008
    """Reads every series in these files and folders, in sorted order, or raises InputError."""
    from crawler.files.paths import read_paths  # Loads numpy, which `crawler --help` must not.

    return read_paths(paths, format)
