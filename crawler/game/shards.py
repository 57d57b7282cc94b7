"""Splits the streams among several crawlers."""

import hashlib
import re
from typing import NamedTuple

MAX_SHARDS = 1024


class Shard(NamedTuple):
    """One of several parts into which the streams are split by a hash of their names."""

    number: int
    of: int

    @classmethod
    def parse(cls, text: object) -> "Shard":
        found = re.fullmatch(r"\s*(\d{1,4})\s*/\s*(\d{1,4})\s*", str(text))
        if not found or not 1 <= int(found[1]) <= int(found[2]) <= MAX_SHARDS:
            raise ValueError(f"write it as 2/4, for the second of four; there can be {MAX_SHARDS} at most")
        return cls(int(found[1]), int(found[2]))

    def holds(self, stream: str) -> bool:
        """Whether the stream belongs to this shard. The answer is the same on every machine and in every release."""
        return int.from_bytes(hashlib.sha256(stream.encode(errors="replace")).digest()[:8]) % self.of == self.number - 1
