"""The `strategies` section of the configuration."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from crawler.forecasting.defaults import DEFAULTS
from crawler.forecasting.registry import strategy_class
from crawler.runtime.settings import Patterns, Section, matches


class MemberSettings(Section):
    """One strategy in an ensemble."""

    strategy: str = Field(description="A name from `crawler strategies`.")
    options: Any = Field({}, validate_default=True, description="The strategy's own settings.")
    label: str | None = Field(None, description="Its name in logs and scores; by default the strategy's.")
    weight: float = Field(1.0, gt=0, description="Its share of the trust before there is any evidence.")

    @field_validator("strategy")
    @classmethod
    def _installed(cls, name: str) -> str:
        strategy_class(name)
        return name

    @field_validator("options")
    @classmethod
    def _accepted(cls, options: Any, info: ValidationInfo) -> Any:
        if "strategy" not in info.data:
            return options
        return strategy_class(info.data["strategy"]).Options.model_validate(options or {}, context=info.context)

    @property
    def name(self) -> str:
        return self.label or self.strategy


def _from_name(given: Any) -> Any:
    return {"strategy": given} if isinstance(given, str) else given


Listed = Annotated[MemberSettings, BeforeValidator(_from_name, json_schema_input_type=str | MemberSettings)]


class Assignment(Section):
    """Which strategies forecast which streams."""

    match: Patterns = Field(("*",), description="Patterns for the names of streams.")
    use: tuple[Listed, ...] = Field(min_length=1, max_length=32, description="The members of the ensemble.")

    @field_validator("use")
    @classmethod
    def _distinct(cls, members: tuple[MemberSettings, ...]) -> tuple[MemberSettings, ...]:
        names = [member.name for member in members]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{name!r} is used twice; give one of them another `label`")
        return members


@cache
def default_assignments() -> tuple[Assignment, ...]:
    return tuple(map(Assignment.model_validate, DEFAULTS))


def assignment_for(stream: str, assignments: Sequence[Assignment]) -> Assignment:
    """The first that matches; the defaults come after the user's own."""
    return next(each for each in (*assignments, *default_assignments()) if matches(stream, each.match))
