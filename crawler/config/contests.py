"""The `ts_arena` section of the configuration."""

from typing import Self

from pydantic import Field, model_validator

from crawler.exchange.addresses import BaseUrl, check_encrypted
from crawler.exchange.feeds.settings import TokenSettings
from crawler.runtime.settings import Section


class ArenaSettings(Section):
    """The TS-Arena whose rounds `crawler run` enters."""

    url: BaseUrl = Field(description="The address of its API portal.")
    token: TokenSettings = Field(description="Where the API key is kept.")
    model: str = Field(min_length=1, max_length=200, description="The name to enter under; a new one is registered.")
    poll_seconds: float = Field(30, ge=0.1, le=300, description="Time between looks for open rounds.")
    allow_plain_http: bool = Field(False, description="Send the key unencrypted to a host other than loopback.")

    @model_validator(mode="after")
    def _key_stays_secret(self) -> Self:
        check_encrypted(self.url, self.allow_plain_http, "API key")
        return self
