"""Finds a class in a user's Python file, and loads the file again once it has been edited."""

import contextlib
import importlib.util
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType

from strategies.source_digests import digest, source_files

_in_use: dict[Path, tuple[str, set[Path]]] = {}
"""For each plugin's file, the digest and the source files of the code that this process goes by."""


def names_a_file(reference: str) -> bool:
    """Whether the reference is to a Python file, and not an installed name."""
    return reference.endswith(".py") or ".py:" in reference


def split_reference(reference: str) -> tuple[Path, str]:
    """The file and the class, if one is named, of `file.py` or `file.py:Class`."""
    file, _, name = (reference, "", "") if reference.endswith(".py") else reference.rpartition(":")
    return Path(file), name


def resolved(reference: str, folder: Path) -> str:
    """The same reference, no longer depending on the working directory."""
    file, name = split_reference(reference)
    file = (folder / os.path.expanduser(file)).resolve()  # noqa: PTH111 (pathlib's raises if there is no home)
    if not file.is_file():
        raise ValueError(f"there is no file {file}")
    return f"{file}:{name}" if name else str(file)


def class_in_file(reference: str, base: type | tuple[type, ...]) -> type:
    """The named subclass of `base`, or the only one that the file defines. Raises ValueError."""
    file, name = split_reference(reference)
    module = _module(file)
    found = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, base) and (key == name or value.__module__ == module.__name__)
    }
    if name in found:
        return found[name]
    if not found:
        wanted = " or ".join(each.__name__ for each in (base if isinstance(base, tuple) else [base]))
        raise ValueError(f"{file} defines no subclass of {wanted}")
    if name or len(found) > 1:
        raise ValueError(f"{file} defines {', '.join(found)}; name one, as in {file.name}:{list(found)[-1]}")
    return next(iter(found.values()))


def digest_in_use(file: Path) -> str:
    """The digest of a plugin's code as it was first seen, or last reloaded."""
    if file not in _in_use:
        sources = source_files(file)
        _in_use[file] = digest(sources), sources
    return _in_use[file][0]


@contextlib.contextmanager
def reloading() -> Iterator[list[Path]]:
    """A block in which edited plugins, whose files it yields, load afresh. If it raises, the old code stays in use."""
    before = dict(_in_use)
    edited = [file for file, (known, _) in before.items() if digest(source_files(file)) != known]
    kept = _sources(before.keys() - edited)
    outdated = _sources(edited) - kept
    old_modules = _unload(outdated)
    for file in edited:
        del _in_use[file]
    importlib.invalidate_caches()
    try:
        yield edited
    except BaseException:
        _unload((outdated | _sources(_in_use)) - kept)
        sys.modules.update(old_modules)
        _in_use.clear()
        _in_use.update(before)
        raise


def _sources(files: Iterable[Path]) -> set[Path]:
    return set().union(*(_in_use[file][1] for file in files))


def _unload(files: set[Path]) -> dict[str, ModuleType]:
    paths = set(map(str, files))
    modules = list(sys.modules.items()) if paths else []
    # Through `__dict__`, since asking for the attribute would wake the lazy modules of other libraries.
    names = [name for name, module in modules if getattr(module, "__dict__", {}).get("__file__") in paths]
    return {name: sys.modules.pop(name) for name in names}


def _module(file: Path) -> ModuleType:
    # The name is the same in every process, so that what one pickles another can read.
    name = f"crawler_plugin_{zlib.crc32(bytes(file)):08x}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec is not None
        digest_in_use(file)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        if str(file.parent) not in sys.path:
            sys.path.append(str(file.parent))  # for the modules beside it
        try:
            # From the source, since cached bytecode misses an edit that keeps the size and the second.
            exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(sys.modules[name]))
        except (Exception, SystemExit) as error:
            del sys.modules[name]
            raise ValueError(f"{file} failed to load: {described(error)}") from error
    return sys.modules[name]


def described(error: BaseException) -> str:
    """The error in one line, with the place in a user's file that it came from."""
    place, trace = "", error.__traceback__
    while trace:
        if trace.tb_frame.f_globals.get("__name__", "").startswith("crawler_plugin_"):
            place = f" ({Path(trace.tb_frame.f_code.co_filename).name}, line {trace.tb_lineno})"
        trace = trace.tb_next
    return f"{type(error).__name__}: {error}".removesuffix(": ") + place
