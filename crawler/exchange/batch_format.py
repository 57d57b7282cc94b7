"""The binary bodies of the batch routes, as docs/exchange.md has them. A reader raises ValueError on any other."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

VERSION = 1
"""What /config.json announces. A change to the bodies or to the limits needs a new one."""
CONTENT_TYPE = "application/octet-stream"
POINTS_ROUTE, SUBMISSIONS_ROUTE = "points", "submissions"
MAX_ITEMS = 256
MAX_POINTS = 2**16
"""The most that one request may ask for, over all its streams."""
FLOAT, FLOAT_BYTES = "<f8", 8

_ITEM = struct.Struct("<IHH")
_RESULT = struct.Struct("<HI")


class Item(NamedTuple):
    """One poll or submission in a request."""

    stream: str
    number: int
    """A poll's count of points, or a submission's delay."""
    floats: bytes


ItemResult = tuple[int, bytes]
"""An HTTP status, and then the item's data or, for any status but 200, the reason in UTF-8."""


def write_item(stream: str, number: int, floats: bytes = b"") -> bytes:
    name = stream.encode()
    return b"".join((_ITEM.pack(number, len(name), len(floats) // FLOAT_BYTES), name, floats))


def read_items(body: bytes) -> list[Item]:
    items: list[Item] = []
    end = 0
    while end + _ITEM.size <= len(body) and len(items) < MAX_ITEMS:
        number, name_bytes, count = _ITEM.unpack_from(body, end)
        name_at = end + _ITEM.size
        floats_at = name_at + name_bytes
        end = floats_at + FLOAT_BYTES * count
        items.append(Item(body[name_at:floats_at].decode(errors="replace"), number, body[floats_at:end]))
    if end != len(body):
        raise ValueError(f"the body must be at most {MAX_ITEMS} whole items, in the batch format")
    return items


def write_results(results: Iterable[ItemResult]) -> bytes:
    return b"".join(_RESULT.pack(status, len(data)) + data for status, data in results)


def read_results(body: bytes, count: int) -> list[ItemResult]:
    """The results of a request that had `count` items."""
    results: list[ItemResult] = []
    end = 0
    while end + _RESULT.size <= len(body) and len(results) < count:
        status, length = _RESULT.unpack_from(body, end)
        end += _RESULT.size + length
        results.append((status, body[end - length : end]))
    if end != len(body) or len(results) != count:
        raise ValueError("not one whole result for each item")
    return results
