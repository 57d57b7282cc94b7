"""Turns nested dicts and lists of arrays and scalars into bytes, and back, without pickle.

The bytes are a line of JSON, followed by the arrays' contents. In the JSON an array is
{"$array": [dtype, shape, offset]}.
"""

import json
import math
import zlib
from typing import Any

import numpy as np


def encode(state: dict[str, Any]) -> tuple[int, bytes]:
    """The state's checksum and bytes."""
    contents = bytearray()

    def reference(array: Any) -> Any:
        if isinstance(array, np.generic):
            return array.item()
        offset = len(contents)
        contents.extend(array.tobytes())
        return {"$array": [array.dtype.str, array.shape, offset]}

    header = json.dumps(state, default=reference, separators=(",", ":")).encode()
    encoded = b"\n".join([header, contents])
    return zlib.crc32(encoded), encoded


def decode(checksum: int, encoded: bytes) -> dict[str, Any]:
    """The state, whose arrays are read-only views of the bytes. Raises ValueError if those are damaged."""
    if zlib.crc32(encoded) != checksum:
        raise ValueError("its checksum is wrong")
    end = encoded.index(b"\n")

    def dereference(item: dict[str, Any]) -> Any:
        if "$array" not in item:
            return item
        dtype, shape, offset = item["$array"]
        return np.frombuffer(encoded, dtype, math.prod(shape), end + 1 + offset).reshape(shape)

    return json.loads(encoded[:end], object_hook=dereference)
