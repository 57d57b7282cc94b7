"""Finds the files, reads each, and gives every series a name of its own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from crawler.errors import InputError
from crawler.files.columns import assign_roles
from crawler.files.formats import SUFFIXES, read_columns, unpacked_name
from crawler.files.model import FileFormat, NoteCallback, Recording
from crawler.files.series import split_series


def read_paths(paths: Sequence[Path], format: FileFormat, on_note: NoteCallback) -> list[Recording]:
    try:
        files = sorted({file.resolve(): file for path in paths for file in _list_files(Path(path))}.values())
        return _disambiguate([(file, each) for file in files for each in _read_file(file, format, on_note)])
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or 'the file'}: {error.strerror}.") from None


def _read_file(file: Path, format: FileFormat, on_note: NoteCallback) -> list[Recording]:
    def note(text: str) -> None:
        on_note(f"{file}: {text}")

    try:
        found = split_series(
            assign_roles(read_columns(file, format, note), format), unpacked_name(file).stem, format, note
        )
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    return sorted(found.values(), key=lambda recording: recording.name)


def _list_files(path: Path) -> list[Path]:
    if not path.is_dir():
        path.stat()  # Reports a missing file before any time is spent on the others.
        return [path]
    shown = [file for file in path.iterdir() if not file.name.lower().startswith((".", "~$", "readme."))]
    if not (files := [file for file in shown if unpacked_name(file).suffix.lower() in SUFFIXES and file.is_file()]):
        raise InputError(f"The folder {path} has no data files ({', '.join(SUFFIXES)}).")
    return files


def _disambiguate(found: list[tuple[Path, Recording]]) -> list[Recording]:
    """Where names clash, adds the file's stem, then its name, then its folders."""
    names = [recording.name for _, recording in found]
    for depth in range(max((len(file.parts) for file, _ in found), default=0) + 1):
        counts = Counter(names)
        for index, (file, recording) in enumerate(found):
            if counts[names[index]] > 1:
                place = Path(*file.parts[-depth:]).as_posix() if depth else file.stem
                names[index] = f"{place}/{recording.name}" if recording.group else place
    return [replace(recording, name=name) for (_, recording), name in zip(found, names, strict=True)]
