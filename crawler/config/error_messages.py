"""Describes each mistake in a configuration, with its file, its line and the likely fix."""

import re
import typing
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from crawler.config.model import Config
from crawler.forecasting.registry import strategy_class
from crawler.game.keys import without_keys

MAX_SHOWN = 20
_REWORDED = {
    "model_type": "write `key: value` lines here",
    "dict_type": "write `key: value` lines here",
    "tuple_type": "write a list here, such as [a, b], or lines that begin with a dash",
    "string_type": "write text here; quotes make a number text",
}

_SECRET_BEARING = {"headers", "token", "command", "url", "prometheus", "options"}
"""Keys under which even a number may be a secret. Text is never quoted: a slip can put a token anywhere."""

Location = Sequence[int | str]


def explain(path: Path, document: Any, error: ValidationError) -> Iterator[str]:
    """A message for each of the first mistakes in a validation error."""
    problems = error.errors(include_url=False)
    for problem in problems[:MAX_SHOWN]:
        location = problem["loc"]
        # A list is also called too short when all its items were invalid.
        if problem["type"] == "too_short" and problem["input"]:
            continue
        line, written = _find(document, location)
        message = f"{_place(written) or 'the file'}: {_describe(document, problem)}"
        yield f"{path}:{line}: {without_keys(message)}"


def _place(written: Location) -> str:
    """The keys that lead to a mistake, as far as they are names: without its space, `a: secret` is one key."""
    place = ""
    for part in written:
        if place.endswith(".headers") or not (isinstance(part, int) or re.fullmatch(r"[\w -]{1,30}", str(part))):
            break
        place += f"[{part}]" if isinstance(part, int) else f".{part}"
    return place.lstrip(".")


def _describe(document: Any, problem: ErrorDetails) -> str:
    if problem["type"] == "extra_forbidden":
        return _unknown_key(document, problem["loc"])
    if problem["type"] == "missing":
        return f"the key `{problem['loc'][-1]}` is required"
    message = _REWORDED.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
    message = message.replace("Input should be", "should be")
    given = problem["input"]
    if problem["type"] == "value_error" or isinstance(given, dict | list):
        return message
    if problem["type"] == "literal_error":
        close = get_close_matches(str(given).lower(), re.findall(r"'([^']*)'", message), 1)
        return message + (f"; did you mean {close[0]!r}?" if close else "")
    is_harmless = isinstance(given, int | float) and not _SECRET_BEARING.intersection(problem["loc"])
    return f"{message} (found {given!r:.60})" if is_harmless else message


def _unknown_key(document: Any, location: Location) -> str:
    key = str(location[-1])
    known = list(_keys_at(document, location[:-1]))
    if location[0] == "ts_arena" and "key" in key.lower():
        return "the API key does not belong in this file; put it in a file of its own and write `token: {file: PATH}`"
    if key.lower() in ("key", "write_key"):
        return "a write key does not belong in this file; put it in a file of its own and name that in `key_file`"
    if close := get_close_matches(key.lower().replace("-", "_"), known, 1):
        return f"unknown key; did you mean `{close[0]}`?"
    for section, field in Config.model_fields.items():
        if key == section:
            return "unknown key here; it belongs at the top level, with no indent"
        if any(key in model.model_fields for model in _models_in(field.annotation)):
            return f"unknown key here; it belongs under `{section}`"
    return f"unknown key; the keys here are {', '.join(known)}" if known else "unknown key; none are taken here"


def _keys_at(document: Any, location: Location) -> Iterator[str]:
    models: list[type[BaseModel]] = [Config]
    node = document
    for part in location:
        if part == "options" and isinstance(node, dict) and "strategy" in node:
            models = [strategy_class(node["strategy"]).Options]
        elif isinstance(part, str):
            fields = [model.model_fields[part] for model in models if part in model.model_fields]
            models = [inner for field in fields for inner in _models_in(field.annotation)] or models
        node = node[part] if _has(node, part) else node
    return iter({key: None for model in models for key in model.model_fields})


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)


def _find(document: Any, location: Location) -> tuple[int, Location]:
    """The line of the deepest part of the location that was written, and those parts."""
    line, node, written = 0, document, []
    for part in location:
        if _has(node, part):
            line = (getattr(getattr(node, "lc", None), "data", None) or {}).get(part, [line])[0]
            node = node[part]
            written.append(part)
    return line + 1, written


def _has(node: Any, part: int | str) -> bool:
    if isinstance(node, list):
        return isinstance(part, int) and part < len(node)
    return isinstance(node, dict) and part in node
