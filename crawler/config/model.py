"""The whole configuration."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from crawler.config.contests import ArenaSettings
from crawler.exchange.feeds.settings import Feeds
from crawler.exchange.server.settings import ServerSettings
from crawler.exchange.settings import ExchangeSettings
from crawler.forecasting.data_settings import DataSettings
from crawler.forecasting.settings import Assignment
from crawler.game.shards import Shard
from crawler.play.settings import BankrollSettings, StreamSettings
from crawler.runtime.settings import FilePath, Patterns, Section
from crawler.watch.settings import WatchSettings

if TYPE_CHECKING:
    from crawler.play.context import Plan


class LogSettings(Section):
    """What is logged, and how."""

    level: Literal["debug", "info", "warning", "error"] = Field("info", description="The lowest level that is logged.")
    format: Literal["auto", "console", "json"] = Field(
        "auto", description="By default readable on a terminal, and JSON elsewhere."
    )
    summary_seconds: float = Field(30, ge=2, description="Time between summaries.")


class MonitoringSettings(Section):
    """What `crawler run` shows to Prometheus, and keeps for `crawler report`."""

    port: int | None = Field(
        None, ge=0, le=64000, description="Serve /metrics and /health on this port of loopback; shard K adds K - 1."
    )
    trace: Patterns = Field((), description="Patterns for the streams that the report should draw; by default feeds.")


class Config(DataSettings):
    """A forecast-crawler configuration. Every key is optional."""

    state_dir: FilePath | None = Field(None, description="Where the ledger, models and key are kept.")
    key_file: FilePath | None = Field(None, description="A file that holds the write key.")
    sponsor_key_file: FilePath | None = Field(
        None, description="A file that holds another key, which publishes the feeds at `exchange.url`."
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the strategies, and all randomness in a backtest.")
    shard: Annotated[Shard, PlainValidator(Shard.parse, json_schema_input_type=str)] | None = Field(
        None, description="Take only a part of the streams at `exchange.url` or of the feeds: 2/4 is the second of 4."
    )
    exchange: ExchangeSettings = Field(default_factory=ExchangeSettings)
    server: ServerSettings = Field(default_factory=ServerSettings)
    feeds: Feeds = Field((), description="Streams of your own. They are always forecast.")
    watch: WatchSettings = Field(default_factory=WatchSettings)
    ts_arena: ArenaSettings | None = Field(None, description="Enter the rounds of this TS-Arena.")
    streams: StreamSettings = Field(default_factory=StreamSettings)
    strategies: tuple[Assignment, ...] = Field(
        (), description="The first entry that matches a stream decides; other streams get the default ensemble."
    )
    bankroll: BankrollSettings = Field(default_factory=BankrollSettings)
    logging: LogSettings = Field(default_factory=LogSettings)
    monitoring: MonitoringSettings = Field(default_factory=MonitoringSettings)

    @model_validator(mode="after")
    def _discovers_locally(self) -> Self:
        if self.exchange.url and any(feed.discover for feed in self.feeds):
            raise ValueError("`discover` publishes on the embedded exchange, so it does not go with exchange.url")
        return self

    def plan(self) -> "Plan":
        from crawler.play.context import Plan

        return Plan(self.streams, self.strategies, self.bankroll, self.seed, self, watch=self.watch)
