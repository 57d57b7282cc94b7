"""Turns nested dicts and lists of arrays and scalars into bytes, and back, without pickle.

The bytes are a line of JSON, followed by the arrays' contents. In the JSON an array is
{"$array": [dtype, shape, offset]}. A long array of floats also has "packed", its length once its bytes have been
grouped by significance and deflated.
"""

import json
import math
import zlib
from typing import Any

import numpy as np

MIN_PACKED_SIZES = {"<f8": 256, "<f4": 4096}


def encode(state: dict[str, Any]) -> tuple[int, bytes]:
    """The state's checksum and bytes."""
    contents = bytearray()

    def reference(array: Any) -> Any:
        if isinstance(array, np.generic):
            return array.item()
        offset = len(contents)
        is_packed = array.size >= MIN_PACKED_SIZES.get(array.dtype.str, math.inf)
        planes = np.frombuffer(array.tobytes(), np.uint8).reshape(-1, array.itemsize).T if is_packed else None
        contents.extend(array.tobytes() if planes is None else zlib.compress(planes.tobytes(), 1))
        packed = {"packed": len(contents) - offset} if is_packed else {}
        return {"$array": [array.dtype.str, array.shape, offset], **packed}

    header = json.dumps(state, default=reference, separators=(",", ":")).encode()
    encoded = b"\n".join([header, contents])
    return zlib.crc32(encoded), encoded


def decode(checksum: int, encoded: bytes) -> dict[str, Any]:
    """The state, whose arrays are read-only. Raises ValueError if those are damaged."""
    if zlib.crc32(encoded) != checksum:
        raise ValueError("its checksum is wrong")
    end = encoded.index(b"\n")

    def dereference(item: dict[str, Any]) -> Any:
        if "$array" not in item:
            return item
        dtype, shape, offset = item["$array"]
        start, size = end + 1 + offset, math.prod(shape)
        if "packed" not in item:
            return np.frombuffer(encoded, dtype, size, start).reshape(shape)
        width = np.dtype(dtype).itemsize
        planes = zlib.decompressobj().decompress(encoded[start : start + item["packed"]], width * size + 1)
        return np.frombuffer(np.frombuffer(planes, np.uint8).reshape(width, size).T.tobytes(), dtype).reshape(shape)

    return json.loads(encoded[:end], object_hook=dereference)
