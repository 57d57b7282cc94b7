"""The `server` section of the configuration."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from crawler.exchange.addresses import is_loopback
from crawler.runtime.settings import FilePath, Section

DEFAULT_PORT = 8470
MAX_NAME = 60

Role = Literal["player", "publisher"]


def _code(given: str) -> str:
    from crawler.game.keys import WriteKey, animal_of

    if re.fullmatch(r"[0-9a-fA-F]{32}", given) and animal_of(given.lower()):
        return given.lower()
    if WriteKey(given).animal:
        raise ValueError("this is a write key, which must stay secret; list its code, which `crawler key` shows")
    raise ValueError("this is not the code of a key; `crawler key` shows it")


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


class Admission(Section):
    """One key that is let in. Its code alone stands for a player without a name."""

    code: Annotated[str, AfterValidator(_code)] = Field(description="The code that `crawler key` shows.")
    name: str | None = Field(None, description="Its name on the leaderboard; by default the key's own.")
    roles: Annotated[tuple[Role, ...], BeforeValidator(_listed, json_schema_input_type=list[Role] | Role)] = Field(
        ("player",), description="Whether it may submit forecasts, and publish streams. With `[]` it only reads."
    )

    @field_validator("name")
    @classmethod
    def _one_line(cls, name: str | None) -> str | None:
        if name is not None and not (0 < len(name := " ".join(name.split())) <= MAX_NAME and name.isprintable()):
            raise ValueError(f"a name is 1 to {MAX_NAME} printable characters")
        return name


def _code_alone(given: Any) -> Any:
    return given if isinstance(given, dict | Admission) else {"code": given}


Admitted = Annotated[Admission, BeforeValidator(_code_alone, json_schema_input_type=Admission | str)]


class ServerSettings(Section):
    """How the embedded exchange is served over HTTP."""

    port: int | None = Field(
        None,
        ge=0,
        le=65535,
        description=f"`crawler run` serves only if it is set; `crawler exchange` takes {DEFAULT_PORT}.",
    )
    host: str = Field("127.0.0.1", min_length=1, description="The address to listen on.")
    admit: tuple[Admitted, ...] | None = Field(
        None, description="The only keys that are let in, with their names and roles. Required beyond loopback."
    )
    public_reads: bool = Field(
        False, description="With `admit`, let anyone read the streams, which the official client needs."
    )
    tls_certificate: FilePath | None = Field(None, description="Serve HTTPS with the certificate in this PEM file.")
    tls_key: FilePath | None = Field(None, description="Its private key, unless that is in the same file.")
    requests_per_second: float = Field(5000, ge=1, description="The highest rate from one address.")
    submissions_per_key: int = Field(1_000_000, ge=1, description="The most that one key has live or in quarantine.")

    @field_validator("admit")
    @classmethod
    def _distinct(cls, admit: tuple[Admission, ...] | None) -> tuple[Admission, ...] | None:
        by_code: dict[str, Admission] = {}
        by_name: dict[str, Admission] = {}
        for each in admit or ():
            if by_code.setdefault(each.code, each) != each:
                raise ValueError(f"the code that ends in {each.code[-6:]} is listed twice, with other roles or names")
            if each.name and by_name.setdefault(each.name.casefold(), each) != each:
                raise ValueError(f"two keys are named {each.name!r}")
        return admit

    @model_validator(mode="after")
    def _check_access(self) -> Self:
        if self.admit is None and not is_loopback(self.host):
            raise ValueError("beyond loopback only listed keys are let in; list their codes under `admit`")
        if self.tls_key and not self.tls_certificate:
            raise ValueError("`tls_key` needs `tls_certificate`")
        return self
