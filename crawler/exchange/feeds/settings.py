"""The `feeds` section of the configuration."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from crawler.exchange.addresses import BaseUrl, WebUrl
from crawler.exchange.feeds.headers import Headers, check_token_marks
from crawler.game.names import is_plain_name, stem_of
from crawler.runtime.settings import FilePath, Section

Metric = Literal[
    "cpu_percent",
    "load",
    "memory_megabytes",
    "memory_percent",
    "disk_percent",
    "processes",
    "received_bytes_per_second",
    "sent_bytes_per_second",
]

_DISCOVERY_OPTIONS = {"max_series", "absent_hours"}
_OPTIONS = {
    "url": {"path", "headers", "token"},
    "prometheus": {"query", "headers", "token", "history_days", "discover", *_DISCOVERY_OPTIONS},
    "csv": {"value_column", "time_column", "date_order", "decimal"},
    "command": {"path"},
    "machine": set(),
}
"""Each source, and the keys that go with it."""
MAX_PREFIX_LENGTH = 100
"""The longest name of a feed that discovers. The rest of a stream's name is for its labels."""


class TokenSettings(Section):
    """Where a feed's token is kept: one of these. It is read again for each request."""

    file: FilePath | None = Field(None, repr=False, description="A file that holds the token.")
    env: str | None = Field(None, repr=False, description="The environment variable that holds it.")
    credential: str | None = Field(None, repr=False, description="Its name in the unit's `LoadCredential=`.")

    @model_validator(mode="before")
    @classmethod
    def _one_place(cls, given: Any) -> Any:
        if not isinstance(given, dict) or [isinstance(place, str | Path) for place in given.values()] != [True]:
            raise ValueError("write where the token is: {file: PATH}, {env: VARIABLE} or {credential: NAME}")
        return given


class FeedSettings(Section):
    """Your own stream, or a query's streams, from one source: `url`, `prometheus`, `csv`, `command` or `machine`."""

    name: str = Field(description="The stream's name; `.json` is added if it is missing.")
    url: WebUrl | None = Field(None, description="An address that replies with JSON.")
    prometheus: BaseUrl | None = Field(None, description="A Prometheus server's address.")
    csv: FilePath | None = Field(None, description="A file that rows are appended to.")
    command: tuple[str, ...] | None = Field(None, min_length=1, description="A program and its arguments; no shell.")
    machine: Metric | None = Field(None, description="One of this machine's metrics.")
    path: str | None = Field(None, description="Where in the JSON the number is, in JMESPath: `queues[0].length`.")
    query: str | None = Field(None, description="PromQL that gives one series, or with `discover` any number.")
    discover: bool = Field(False, description="Make a stream of each series that `query` gives.")
    max_series: int = Field(10_000, ge=1, le=1_000_000, description="The most series that `discover` follows.")
    absent_hours: float = Field(6, gt=0, description="A discovered series is dropped after this long without a value.")
    headers: Headers = Field({}, repr=False, description="Sent with each request.")
    token: TokenSettings | None = Field(
        None, description="Sent as a bearer token, or in place of `{token}` in `url` or `headers`."
    )
    history_days: float = Field(35, ge=0, le=3660, description="How much history is fetched from Prometheus.")
    value_column: str | int | None = Field(None, description="By name, or by position from 1.")
    time_column: str | int | None = Field(None, description="By name, or by position from 1.")
    date_order: Literal["dmy", "mdy"] | None = Field(None, description="How to read 01/02/2024.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    every: float | None = Field(None, ge=0.2, description="Seconds between readings: 60, or 1 for a CSV file.")
    timeout: float = Field(30, gt=0, le=3600, description="Seconds that one reading may take.")
    group: str | None = Field(None, description="Feeds of one group are published together, and get z2 and z3 streams.")
    _folder: Path = Path()

    @field_validator("name")
    @classmethod
    def _publishable(cls, name: str) -> str:
        name = f"{name.removesuffix('.json')}.json"
        if not is_plain_name(name):
            raise ValueError("a stream's name is up to 200 of A-Z a-z 0-9 - _ . :")
        return name

    @field_validator("path")
    @classmethod
    def _parses(cls, path: str) -> str:
        import jmespath

        try:
            jmespath.compile(path)
        except (ValueError, RecursionError):
            raise ValueError("""write a path such as a.b[0], with odd keys in quotes: 'a."b-c"'""") from None
        return path

    @model_validator(mode="after")
    def _one_source(self, info: ValidationInfo) -> Self:
        sources = [source for source in _OPTIONS if getattr(self, source) is not None]
        if len(sources) != 1:
            raise ValueError(f"a feed takes exactly one of {', '.join(_OPTIONS)}")
        if misplaced := self.model_fields_set & set().union(*_OPTIONS.values()) - _OPTIONS[sources[0]]:
            raise ValueError(f"`{min(misplaced)}` does not go with `{sources[0]}`")
        if self.prometheus and not self.query:
            raise ValueError("`prometheus` needs a `query`")
        if not self.discover and (misplaced := self.model_fields_set & _DISCOVERY_OPTIONS):
            raise ValueError(f"`{min(misplaced)}` needs `discover: true`")
        if self.discover and self.group:
            raise ValueError("`group` does not go with `discover`: discovered series get no z-streams")
        if self.discover and len(stem_of(self.name)) > MAX_PREFIX_LENGTH:
            raise ValueError(f"with `discover`, a name is up to {MAX_PREFIX_LENGTH} characters")
        check_token_marks(self.url, self.headers, self.token)
        self._folder = (info.context or {}).get("folder", Path())
        return self

    @property
    def folder(self) -> Path:
        """The configuration file's folder, in which a command runs."""
        return self._folder

    @property
    def period(self) -> float:
        return self.every or (1.0 if self.csv else 60.0)


def _compatible(feeds: tuple[FeedSettings, ...]) -> tuple[FeedSettings, ...]:
    for name, count in Counter(feed.name for feed in feeds).items():
        if count > 1:
            raise ValueError(f"two feeds are called {name}")
    prefixes = {stem_of(feed.name) for feed in feeds if feed.discover}
    for feed in feeds:
        stem = stem_of(feed.name)
        if taken := prefixes & {stem[: dot.start()] for dot in re.finditer(r"\.", stem)}:
            raise ValueError(f"the name {stem} is kept for a series of the feed {min(taken)}; choose another")
    periods: dict[str, float] = {}
    for feed in feeds:
        if feed.group and periods.setdefault(feed.group, feed.period) != feed.period:
            raise ValueError(f"the feeds of the group {feed.group!r} need the same `every`")
    return feeds


Feeds = Annotated[tuple[FeedSettings, ...], AfterValidator(_compatible)]
