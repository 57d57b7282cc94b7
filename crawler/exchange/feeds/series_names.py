"""Names the stream of a discovered series."""

import hashlib
import re
from collections.abc import Callable

import orjson

from crawler.exchange.interface import Labels

MAX_STEM_LENGTH = 200
_UNUSABLE = re.compile(r"[^A-Za-z0-9_.:-]+|(?<=:):")


def series_name(feed: str, labels: Labels, is_taken: Callable[[str], bool]) -> str:
    """The feed's name and the label values, with dots between: `cpu.web-1:9100.idle.json`.

    A hash of the labels is added if a value had to be changed or cut, or if another stream has the name.
    """
    exact = ".".join([feed, *(value for _, value in labels)])
    stem = _UNUSABLE.sub("_", exact)
    if stem == exact and len(stem) <= MAX_STEM_LENGTH and not is_taken(f"{stem}.json"):
        return f"{stem}.json"
    # Only names that begin with the feed's and a dot are kept for its series.
    stem, digest = stem if labels else f"{stem}.", hashlib.sha256(orjson.dumps(labels)).hexdigest()
    for length in (8, 16, 32, 64):
        if not is_taken(name := f"{stem[: MAX_STEM_LENGTH - length - 1]}-{digest[:length]}.json"):
            break
    return name
