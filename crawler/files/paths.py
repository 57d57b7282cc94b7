"""Finds the files, reads each, and gives every series a name of its own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from crawler.errors import InputError
from crawler.files.model import FileFormat, Recording
from crawler.files.series import split_series
from crawler.files.table import read_table
from crawler.files.times import TIME_UNITS

SUFFIXES = (".csv", ".tsv", ".txt", ".json")


def read_paths(paths: Sequence[Path], format: FileFormat) -> list[Recording]:
    _check_options(format)
    found: list[tuple[Path, Recording]] = []
    try:
        files = {file.resolve(): file for path in paths for file in _list_files(Path(path))}
        for file in sorted(files.values()):
            try:
                recordings = split_series(read_table(file, format), file.stem, format)
            except InputError as error:
                raise InputError(f"{file}: {error}") from None
            found += [(file, recording) for recording in recordings]
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or 'the file'}: {error.strerror}.") from None
    return _disambiguate(found)


def _check_options(format: FileFormat) -> None:
    for flag, given, allowed in (
        ("--date-order", format.date_order, ("dmy", "mdy")),
        ("--decimal", format.decimal, (".", ",")),
        ("--time-unit", format.time_unit, TIME_UNITS),
    ):
        if given is not None and given not in allowed:
            raise InputError(f"{flag} is {given!r}. It takes {' or '.join(map(repr, allowed))}.")
    if format.every is not None and not 1e-6 <= format.every <= 1e9:
        raise InputError(f"--every is {format.every}. It takes seconds, from 1e-6 to 1e9.")


def _list_files(path: Path) -> list[Path]:
    if not path.is_dir():
        path.stat()  # Reports a missing file before any time is spent on the others.
        return [path]
    files = [
        file
        for file in path.iterdir()
        if file.suffix.lower() in SUFFIXES
        and not file.name.lower().startswith((".", "~$", "readme."))
        and file.is_file()
    ]
    if not files:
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
