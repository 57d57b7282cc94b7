"""The `server` section of the configuration."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from crawler.exchange.addresses import is_loopback
from crawler.runtime.settings import FilePath, Section

DEFAULT_PORT = 8470


def _code(given: str) -> str:
    from crawler.game.keys import WriteKey, animal_of

    if re.fullmatch(r"[0-9a-fA-F]{32}", given) and animal_of(given.lower()):
        return given.lower()
    if WriteKey(given).animal:
        raise ValueError("this is a write key, which must stay secret; list its code, which `crawler key` shows")
    raise ValueError("this is not the code of a key; `crawler key` shows it")


class ServerSettings(Section):
    """How the embedded exchange is served over HTTP."""

    port: int | None = Field(
        None,
        ge=0,
        le=65535,
        description=f"`crawler run` serves only if it is set; `crawler exchange` takes {DEFAULT_PORT}.",
    )
    host: str = Field("127.0.0.1", min_length=1, description="The address to listen on.")
    admit: tuple[Annotated[str, AfterValidator(_code)], ...] | None = Field(
        None, description="The codes of the only keys that are let in. Required beyond loopback."
    )
    public_reads: bool = Field(
        False, description="With `admit`, let anyone read the streams, which the official client needs."
    )
    tls_certificate: FilePath | None = Field(None, description="Serve HTTPS with the certificate in this PEM file.")
    tls_key: FilePath | None = Field(None, description="Its private key, unless that is in the same file.")
    requests_per_second: float = Field(5000, ge=1, description="The most that one address may send.")
    submissions_per_key: int = Field(1_000_000, ge=1, description="The most that one key has live or in quarantine.")

    @model_validator(mode="after")
    def _check_access(self) -> Self:
        if self.admit is None and not is_loopback(self.host):
            raise ValueError("beyond loopback only listed keys are let in; list their codes under `admit`")
        if self.tls_key and not self.tls_certificate:
            raise ValueError("`tls_key` needs `tls_certificate`")
        return self
