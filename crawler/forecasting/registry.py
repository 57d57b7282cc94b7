"""Finds strategies by name. The built-in ones are entry points like anyone else's."""

from difflib import get_close_matches
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from strategies import Strategy

GROUP = "forecast_crawler.strategies"


@cache
def installed() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in sorted(entry_points(group=GROUP))}


@cache
def strategy_class(name: str) -> type[Strategy]:
    """Raises ValueError, with the likely fix, if there is no such strategy."""
    if name not in installed():
        close = get_close_matches(name.lower(), installed(), 1)
        hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(installed())}"
        raise ValueError(f"no strategy is called {name!r}; {hint}")
    try:
        found = installed()[name].load()
    except Exception as error:
        raise ValueError(f"the strategy {name!r} failed to load: {error!r}") from error
    if not (isinstance(found, type) and issubclass(found, Strategy)):
        raise ValueError(f"{name!r} is not a subclass of strategies.Strategy")
    return found
