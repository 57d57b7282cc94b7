"""What every section of the configuration shares."""

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo


class Section(BaseModel):
    """The base of the configuration's sections: frozen, and with unknown keys refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


def _relative_to_config(path: Path, info: ValidationInfo) -> Path:
    try:
        return (info.context or {}).get("folder", Path()) / path.expanduser()
    except RuntimeError:  # the user has no home, which matters only if the path is used
        return path


Patterns = Annotated[tuple[str, ...], BeforeValidator(_as_list, json_schema_input_type=str | list[str])]
"""Shell-style patterns for stream names: one, or a list."""

FilePath = Annotated[Path, AfterValidator(_relative_to_config)]
"""A path; a relative one starts at the configuration file's folder."""


def matches(name: str, patterns: tuple[str, ...]) -> bool:
    """Whether any pattern fits the stream's name, with or without its `.json`."""
    expression = _compiled(patterns)
    return bool(expression.match(name) or expression.match(name.removesuffix(".json")))


@lru_cache(maxsize=256)
def _compiled(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)")
