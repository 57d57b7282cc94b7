"""Reads a YAML file into a configuration."""

import re
import warnings
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from crawler.config.error_messages import explain
from crawler.config.model import Config
from crawler.errors import InputError

MAX_FILE_BYTES = 1_000_000
MAX_NESTING = 32
MAX_VALUES = 100_000
"""The limit applies after aliases are expanded."""


def load_config(path: Path | None) -> Config:
    """The configuration in a file, or the defaults for None. Raises InputError, with a line for each mistake."""
    if path is None:
        return Config()
    document = _parse(path)
    try:
        return Config.model_validate(_plain(document), context={"folder": path.resolve().parent})
    except ValidationError as error:
        raise InputError("\n".join(explain(path, document, error))) from None


def _parse(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes for a configuration.")
    try:
        with warnings.catch_warnings(action="ignore"):  # they quote the file's lines
            _check_size(path, content)
            document = YAML().load(content)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        # A token that begins with * or ! is taken for an alias or a tag, which the parser would quote.
        problem = re.sub(r"( with value|(?<=alias) |(?<=handle) |(?<=tag) ['\"]).*", "", str(error.problem), flags=re.S)
        hint = "indent with spaces, not tabs" if "\\t" in problem else "check indents, colons and quotes"
        if "alias" in f"{error.context} {problem}":
            hint = "put a pattern that begins with * in quotes"
        elif "duplicate key" in problem:
            hint = "keep one of the two"
        elif "\xa0".encode() in content:
            hint = "the file holds no-break spaces, as text pasted from a page may; make them plain ones"
        raise InputError(f"{path}:{mark.line + 1}: {problem}; {hint}") from None
    except YAMLError as error:
        reason = getattr(error, "reason", "it is not YAML")
        raise InputError(f"Cannot read {path}: {reason}. Save it as UTF-8 text.") from None
    except (ValueError, TypeError, LookupError, AttributeError, AssertionError) as error:
        raise InputError(f"{path}: a value cannot be read ({type(error).__name__}); put it in quotes") from None
    return {} if document is None else document


def _check_size(path: Path, content: bytes) -> None:
    """Refuse a file that aliases would expand past the limits. It walks the parser's events, and builds nothing."""
    open_nodes: list[tuple[str | None, int]] = []
    anchors: dict[str | None, int] = {}
    values = 0
    for event in YAML().parse(content):
        if isinstance(event, events.CollectionStartEvent):
            open_nodes.append((event.anchor, values))
            anchors[event.anchor] = MAX_VALUES  # until it is closed: an alias inside it would never end
        elif isinstance(event, events.CollectionEndEvent):
            anchor, values_before = open_nodes.pop()
            anchors[anchor] = values - values_before
        values += anchors.get(event.anchor, 1) if isinstance(event, events.AliasEvent) else 1
        if len(open_nodes) > MAX_NESTING or values > MAX_VALUES:
            raise InputError(
                f"{path}:{event.start_mark.line + 1}: over the limit of {MAX_NESTING} levels of nesting "
                f"or {MAX_VALUES:,} values, counting what aliases stand for"
            )


def _plain(node: Any, depth: int = 0) -> Any:
    """The node as ordinary dicts and lists, without keys that have no value, as when all below is commented out."""
    if depth > 2 * MAX_NESTING:
        raise InputError(f"Aliases nest the configuration deeper than {MAX_NESTING} levels.")
    if isinstance(node, dict):
        return {key: _plain(value, depth + 1) for key, value in node.items() if value is not None}
    return [_plain(item, depth + 1) for item in node] if isinstance(node, list) else node
