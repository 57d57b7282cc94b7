"""The `watch` section of the configuration."""

import math
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, PlainSerializer, PlainValidator, field_validator, model_validator

from crawler.exchange.addresses import BaseUrl, WebUrl
from crawler.exchange.feeds.headers import Headers, check_token_marks
from crawler.exchange.feeds.settings import TokenSettings
from crawler.runtime.settings import Patterns, Section, matches
from strategies.calendars import Duration, parse_duration

MAX_HORIZON_SECONDS = 366 * 86400


class Deviation(NamedTuple):
    """A distance from the expected value: in the stream's own unit, or as a share of that value."""

    absolute: float = 0.0
    relative: float = 0.0

    @classmethod
    def parse(cls, given: Any) -> "Deviation":
        try:
            size = math.nan if isinstance(given, bool) else float(str(given).strip().removesuffix("%"))
        except ValueError:
            size = math.nan
        if not 0 <= size < math.inf:
            raise ValueError("write a number that is not negative, such as 50, or a percentage such as 20%")
        return cls(relative=size / 100) if str(given).strip().endswith("%") else cls(size)


def _switch_or_duration(given: Any) -> bool | Duration:
    return given if isinstance(given, bool) else parse_duration(given)


Length = Annotated[Duration, PlainValidator(parse_duration, json_schema_input_type=str | float), PlainSerializer(str)]
Distance = Annotated[Deviation, PlainValidator(Deviation.parse, json_schema_input_type=float | str)]
Silence = Annotated[bool | Duration, PlainValidator(_switch_or_duration, json_schema_input_type=bool | str | float)]


class AlertRule(Section):
    """What raises an alert on the streams that it matches."""

    match: Patterns = Field(("*",), description="Patterns for the streams' names.")
    labels: dict[str, str] = Field({}, description="A pattern for each of these labels of a discovered series.")
    anomalies: bool = Field(True, description="Alert when the values are abnormal for the stream.")
    sensitivity: float = Field(1, ge=0.1, le=10, description="Higher catches more; at 3, noise alerts now and then.")
    direction: Literal["both", "up", "down"] = Field("both", description="Which deviations count.")
    min_deviation: Distance | None = Field(
        None, description="The least distance from the expected value that counts: 50, or 20% of that value."
    )
    min_duration: Length | None = Field(None, description="For how long the values must be abnormal, such as 5m.")
    resolve_after: Length | None = Field(
        None, description="For how long they must be normal again. By default it suits the stream's pace."
    )
    accept_after: Length | None = Field(
        None, description="When a lasting change becomes the new normal: by default a day, or 48 points if longer."
    )
    frozen: bool = Field(True, description="Alert when a value that usually moves stays the same.")
    silence: Silence = Field(True, description="Alert when no value comes: for unusually long, or for this duration.")
    above: float | None = Field(None, description="A limit that the values should stay under.")
    below: float | None = Field(None, description="A limit that they should stay over.")
    warn_within: Length = Field(
        "1d", validate_default=True, description="Alert if a limit will likely be reached this soon."
    )
    severity: str = Field("warning", min_length=1, description="The alerts' `severity` label.")

    @model_validator(mode="after")
    def _limits_leave_room(self) -> Self:
        if self.above is not None and self.below is not None and self.above <= self.below:
            raise ValueError("`above` must be greater than `below`, or every value would be past a limit")
        return self

    def fits(self, name: str, labels: dict[str, str]) -> bool:
        """As in Prometheus, a missing label is an empty one."""
        wanted = self.labels.items()
        return matches(name, self.match) and all(fnmatchcase(labels.get(label, ""), own) for label, own in wanted)


class ReceiverSettings(Section):
    """Where alerts are sent: to one of `alertmanager` and `webhook`."""

    alertmanager: BaseUrl | None = Field(None, repr=False, description="An Alertmanager's address.")
    webhook: WebUrl | None = Field(None, repr=False, description="An address that JSON is posted to.")
    headers: Headers = Field({}, repr=False, description="Sent with each request.")
    token: TokenSettings | None = Field(
        None, description="Sent as a bearer token, or in place of `{token}` in `webhook` or `headers`."
    )

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if (self.alertmanager is None) == (self.webhook is None):
            raise ValueError("a receiver takes exactly one of alertmanager, webhook")
        check_token_marks(self.webhook, self.headers, self.token)
        return self

    @property
    def url(self) -> str:
        return self.webhook or f"{self.alertmanager}/api/v2/alerts"


class WatchSettings(Section):
    """The forecasts and alerts of watched streams. Your feeds are always watched."""

    include: Patterns = Field((), description="Patterns for other streams to watch.")
    horizons: tuple[Length, ...] = Field(
        ("10m", "1h", "1d", "1w"),
        validate_default=True,
        min_length=1,
        max_length=16,
        description="How far ahead they are forecast.",
    )
    levels: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = Field(
        (0.01, 0.05, 0.5, 0.95, 0.99), min_length=1, max_length=19, description="The quantiles; 0.5 is always one."
    )
    alerts: tuple[AlertRule, ...] = Field(
        (), description="The first entry that matches a stream decides; other streams get the defaults."
    )
    notify: tuple[ReceiverSettings, ...] = Field((), description="Where alerts are sent, beside the log.")

    @field_validator("horizons")
    @classmethod
    def _ascending(cls, horizons: tuple[Duration, ...]) -> tuple[Duration, ...]:
        if any(each.mean_seconds > MAX_HORIZON_SECONDS for each in horizons):
            raise ValueError("a horizon may be a year at most")
        return tuple(sorted(set(horizons), key=lambda each: each.mean_seconds))

    @field_validator("levels")
    @classmethod
    def _with_median(cls, levels: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted({*levels, 0.5}))

    @field_validator("notify")
    @classmethod
    def _distinct(cls, receivers: tuple[ReceiverSettings, ...]) -> tuple[ReceiverSettings, ...]:
        if len(set(map(ReceiverSettings.model_dump_json, receivers))) < len(receivers):
            raise ValueError("the same receiver is listed twice")
        return receivers

    def rule_for(self, name: str, labels: dict[str, str]) -> AlertRule:
        return next((rule for rule in self.alerts if rule.fits(name, labels)), DEFAULT_RULE)


DEFAULT_RULE = AlertRule()
