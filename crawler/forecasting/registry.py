"""Finds strategies and post-processors by name or by file. The built-in ones are entry points like anyone's."""

import sys
from difflib import get_close_matches
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from strategies import PostProcessor, Strategy
from strategies.loading import class_in_file, names_a_file
from strategies.source_digests import digest


class Kind(NamedTuple):
    """A kind of plugin: its name in messages, its entry-point group and its base class."""

    word: str
    group: str
    base: type


STRATEGY = Kind("strategy", "forecast_crawler.strategies", Strategy)
POST_PROCESSOR = Kind("post-processor", "forecast_crawler.post_processors", PostProcessor)


@cache
def installed(kind: Kind = STRATEGY) -> dict[str, EntryPoint]:
    """The entry points of one kind, by name."""
    return {entry.name: entry for entry in sorted(entry_points(group=kind.group), key=lambda entry: entry.name)}


def find_class(kind: Kind, name: str) -> Any:
    """The class that a name or a file refers to. Raises ValueError, with the likely fix, if there is none."""
    if names_a_file(name):
        return class_in_file(name, kind.base)
    return _installed_class(kind, name)


@cache
def _installed_class(kind: Kind, name: str) -> Any:
    if name not in installed(kind):
        close = get_close_matches(name.lower(), installed(kind), 1)
        hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(installed(kind))}, or a .py file"
        raise ValueError(f"no {kind.word} is called {name!r}; {hint}")
    try:
        found = installed(kind)[name].load()
    except Exception as error:
        raise ValueError(f"the {kind.word} {name!r} failed to load: {error!r}") from error
    if not (isinstance(found, type) and issubclass(found, kind.base)):
        raise ValueError(f"{name!r} is not a subclass of strategies.{kind.base.__name__}")
    return found


def strategy_class(name: str) -> type[Strategy]:
    return find_class(STRATEGY, name)


def is_built_in(kind: Kind, name: str) -> bool:
    return name in installed(kind) and installed(kind)[name].module.startswith("strategies.")


def package_digest(kind: Kind, name: str) -> str:
    """The digest of the package that holds an installed plugin, as it is on disk now."""
    package = sys.modules[installed(kind)[name].module.partition(".")[0]]
    if not hasattr(package, "__path__"):
        return digest([Path(package.__file__ or "")])
    return digest(file for folder in package.__path__ for file in Path(folder).rglob("*.py"))


loaded_package_digest = cache(package_digest)


def missing_extra(found: Any) -> str | None:
    """A message that names the extra which the class needs, or None if all are installed."""
    for module, extra in found.needs.items():
        if find_spec(module) is None:
            return f"needs {module}: in the clone, pip install '.[{extra}]'"
    return None
