"""The one place that reads users' data files. docs/files.md lists the forms and the limits."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from crawler.files.model import FileFormat, NoteCallback, Recording

__all__ = ["FileFormat", "NoteCallback", "Recording", "read_recordings"]


def read_recordings(
    paths: Sequence[Path], format: FileFormat | None = None, on_note: NoteCallback = warnings.warn
) -> list[Recording]:
    """Reads every series in these files and folders, in sorted order, or raises InputError."""
    from crawler.files.paths import read_paths  # Loads numpy, which `crawler --help` must not.

    return read_paths(paths, format or FileFormat(), on_note)
