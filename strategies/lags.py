"""The `lags` option: 5, [5, 6, 7] or "5-20"."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

MAX_LAG = 1000


def _spelled_out(given: Any) -> Any:
    if isinstance(given, int):
        return [given]
    if not isinstance(given, str):
        return given
    span = re.fullmatch(r"\s*(\d{1,4})\s*(?:-|\.\.|to)\s*(\d{1,4})\s*", given)
    if not span or int(span[1]) > int(span[2]):
        raise ValueError("write one lag (5), a list ([5, 6, 7]) or a rising range (5-20)")
    return list(range(int(span[1]), int(span[2]) + 1))


Lags = Annotated[
    tuple[Annotated[int, Field(ge=1, le=MAX_LAG)], ...],
    Field(min_length=1, max_length=64),
    BeforeValidator(_spelled_out, json_schema_input_type=int | str | list[int]),
    AfterValidator(lambda lags: tuple(sorted(set(lags)))),
]
