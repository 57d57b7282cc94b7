"""Names of streams and horizons."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_NAME = re.compile(r"[A-Za-z0-9_~.:-]{1,200}\.(?:json|html)", re.IGNORECASE | re.ASCII)
_Z1 = re.compile(r"z1~([^~]+)~([0-9]{1,10})\.json")


class Horizon(NamedTuple):
    """One stream at one delay: the unit that is entered, paid and left."""

    stream: str
    delay: int

    def __str__(self) -> str:
        return f"{self.delay}::{self.stream}"

    @classmethod
    def parse(cls, text: str) -> "Horizon":
        """Read `70::die.json`. Raises ValueError for anything else."""
        delay, _, stream = text.partition("::")
        if not is_valid_name(stream):
            raise ValueError(f"{text[:60]!r} is not a horizon such as 70::die.json")
        return cls(stream, int(delay))


RETIRED = Horizon("~retired.json", 0)
"""Holds the sums of the horizons whose own rows have been dropped. No exchange has a delay of 0."""


def is_valid_name(name: str) -> bool:
    """Whether the protocol allows this name for a stream."""
    return "::" not in name and _NAME.fullmatch(name) is not None


def is_plain_name(name: str) -> bool:
    """Whether a publisher may use the name; those with a tilde belong to derived streams."""
    return is_valid_name(name) and "~" not in name


def stream_names(labels: list[str]) -> list[str]:
    """A distinct, valid stream name for each label, such as a file's stem."""
    names: dict[str, None] = {}
    copies: dict[str, int] = {}  # labels in other scripts all share a few stems
    for label in labels:
        stem = re.sub(r"[^A-Za-z0-9_~.-]", "_", label.removesuffix(".json"))[:190] or "_"
        name = f"{stem}.json"
        while name in names:
            copies[stem] = copies.get(stem, 1) + 1
            name = f"{stem}-{copies[stem]}.json"
        names[name] = None
    return list(names)


def z_name(parents: Sequence[str], delay: int) -> str:
    """The name of the z-stream of one, two or three streams. Its coordinates come in the order of their stems."""
    return f"z{len(parents)}~{'~'.join(sorted(map(stem_of, parents)))}~{delay}.json"


def stem_of(name: str) -> str:
    """The name without `.json`. Other dots stay, so that `cpu.a.json` and `disk.a.json` do not share a z-stream."""
    return name.removesuffix(".json")


def z1_parent(name: str) -> Horizon | None:
    """The stream and delay whose percentiles a z1 stream carries, or None for any other name."""
    found = _Z1.fullmatch(name)
    return Horizon(f"{found[1]}.json", int(found[2])) if found else None
