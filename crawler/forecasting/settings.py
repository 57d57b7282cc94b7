"""The `strategies` section of the configuration."""

import inspect
import json
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, PrivateAttr, ValidationInfo, field_validator, model_validator
from pydantic_core import to_jsonable_python

from crawler.forecasting.defaults import DEFAULTS
from crawler.forecasting.registry import (
    POST_PROCESSOR,
    STRATEGY,
    Kind,
    find_class,
    is_built_in,
    loaded_package_digest,
    missing_extra,
    package_digest,
)
from crawler.runtime.settings import Patterns, Section, matches
from strategies import Strategy
from strategies.donate import Donate
from strategies.lags import Lags
from strategies.loading import digest_in_use, names_a_file, reloading, resolved, split_reference
from strategies.z_streams import z_dimension

ENSEMBLERS = {
    "learned": "Weights that follow each member's matured errors, for each stream and delay.",
    "mean": "The mean of the members' densities, by their `weight`.",
    "geometric": "The geometric mean of their densities, or of their values if all are positive point forecasts.",
    "donate": "The mean over each member's last few fits, the newest weighing as much as all the others.",
}
ScoreName = Literal["neighbours", "embedding", "autoencoder", "error_forest", "dropout", "width", "size", "chance"]


class Limits(Section):
    """What a plugin may use in its worker."""

    seconds: float | None = Field(
        None, gt=0, le=100, description="For a batch of streams; by default 5, or 60 for a slow built-in."
    )
    megabytes: int = Field(2048, ge=64, description="Memory, beyond what loading it took.")


class ClassSettings(Section):
    """A class that is named in the configuration, with its options."""

    kind: ClassVar[Kind]
    key: ClassVar[str]
    """The field that names it."""
    _files: dict[Path, str] = PrivateAttr(default_factory=dict)
    """The digest of each file of the user's that it runs. Settings that differ in these are not equal."""

    @field_validator("strategy", "step", check_fields=False)
    @classmethod
    def _installed(cls, name: str, info: ValidationInfo) -> str:
        if names_a_file(name):
            name = resolved(name, (info.context or {}).get("folder", Path()))
        found = find_class(cls.kind, name)
        if missing := missing_extra(found):
            raise ValueError(f"{name} {missing}")
        if inspect.isabstract(found):
            raise ValueError(f"{found.__name__} must define {' and '.join(sorted(found.__abstractmethods__))}()")
        return name

    @field_validator("options", check_fields=False)
    @classmethod
    def _accepted(cls, options: Any, info: ValidationInfo) -> Any:
        if cls.key not in info.data:
            return options
        model = find_class(cls.kind, info.data[cls.key]).Options
        if isinstance(options, dict) and not is_built_in(STRATEGY, info.data[cls.key]):
            for unknown in [str(key) for key in options if key not in model.model_fields]:
                close = get_close_matches(unknown, model.model_fields, 1)
                hint = f"did you mean `{close[0]}`?" if close else f"it takes {', '.join(model.model_fields) or 'none'}"
                raise ValueError(f"unknown option{f' `{unknown}`' if unknown.isidentifier() else ''}; {hint}")
        return model.model_validate(options or {}, context=info.context)

    def model_post_init(self, context: Any) -> None:
        named = [each for each in (self.reference, *vars(vars(self)["options"]).values()) if isinstance(each, str)]
        files = [split_reference(each)[0] for each in named if names_a_file(each)]
        self._files = {file: digest_in_use(file) for file in files}
        _ = self.found, self.code  # while the files are as they were loaded

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process must load a plugin's file before it can make the plugin's options.
        return _unpickled, (type(self), self.model_dump(exclude_unset=True), self._files)

    @property
    def reference(self) -> str:
        """The installed name or the file, as configured."""
        return getattr(self, self.key)

    @cached_property
    def found(self) -> Any:
        """The class itself."""
        return find_class(self.kind, self.reference)

    @cached_property
    def code(self) -> str:
        """The digest of the user's code that it runs, or nothing for a built-in."""
        is_installed = self.is_plugin and not names_a_file(self.reference)
        return (loaded_package_digest(self.kind, self.reference) if is_installed else "") + "".join(
            self._files.values()
        )

    @property
    def is_replaced(self) -> bool:
        """Whether an edited version of its code has been loaded since."""
        return bool(self.code) and not _are_in_use(self._files)

    def needs_restart(self) -> bool:
        """Whether it is an installed plugin that has changed on disk, which only a new process can load."""
        if not self.is_plugin or names_a_file(self.reference):
            return False
        return package_digest(self.kind, self.reference) != loaded_package_digest(self.kind, self.reference)

    @cached_property
    def is_plugin(self) -> bool:
        return not is_built_in(self.kind, self.reference)

    @property
    def name(self) -> str:
        """Its name in logs and scores."""
        if not names_a_file(self.reference):
            return self.reference
        file, name = split_reference(self.reference)
        return name or file.stem


def _are_in_use(files: dict[Path, str]) -> bool:
    return all(digest_in_use(file) == known for file, known in files.items())


def _unpickled(kind: type[ClassSettings], fields: dict[str, Any], files: dict[Path, str]) -> ClassSettings:
    if _are_in_use(files):
        return kind.model_validate(fields)
    with reloading():  # this worker was started before the daemon took in an edit
        return kind.model_validate(fields)


class Traits(NamedTuple):
    """The properties of a strategy that decide where it runs and how it is fitted."""

    isolated: bool
    pooled: bool
    uses_siblings: bool
    refit_every: int
    points_per_step: int


class MemberSettings(ClassSettings):
    """One strategy in an ensemble."""

    kind = STRATEGY
    key = "strategy"

    strategy: str = Field(description="A name from `crawler strategies`, or a Python file: mine.py or mine.py:Class.")
    options: Any = Field({}, validate_default=True, description="The strategy's own settings.")
    label: str | None = Field(None, description="Its name in logs and scores; by default the strategy's.")
    weight: float = Field(1.0, gt=0, description="Its weight before there is any evidence.")
    isolate: bool | None = Field(None, description="Whether it runs in a worker, as plugins do by default.")
    limits: Limits = Field(default_factory=Limits)

    @property
    def name(self) -> str:
        return self.label or super().name

    @cached_property
    def traits(self) -> Traits:
        isolated = self.is_plugin or self.found.slow if self.isolate is None else self.isolate
        # A plugin's constructor must not run in the daemon, so its class attributes are read instead.
        source = self.found if self.is_plugin else self.found(self.options)
        uses_siblings = source.pooled or source.uses_siblings
        return Traits(isolated, source.pooled, uses_siblings, source.refit_every, source.points_per_step)

    @cached_property
    def identity(self) -> str:
        """Canonical text for the settings that its saved state depends on."""
        options = to_jsonable_python(self.options.model_dump(), fallback=repr)
        return json.dumps([self.name, self.strategy, options, self.traits.isolated], sort_keys=True)

    def build(self, seed: int, refits_kept: int = 1) -> Strategy:
        """A new instance of the strategy, wrapped in `Donate` if several of its fits are kept."""
        strategy = self.found(self.options, seed)
        return Donate(strategy, refits_kept) if refits_kept > 1 and strategy.refit_every else strategy


class StepSettings(ClassSettings):
    """One post-processor."""

    kind = POST_PROCESSOR
    key = "step"

    step: str = Field(description="A name from `crawler strategies`, or a Python file.")
    options: Any = Field({}, validate_default=True, description="The step's own settings.")
    limits: Limits = Field(default_factory=Limits)


class ConfidenceSettings(Section):
    """The settings for scoring each forecast's uncertainty, and for sitting out the least certain."""

    score: ScoreName = Field("width", description="The measure of uncertainty.")
    sit_out: float = Field(0.0, ge=0, lt=1, description="The least certain share of forecasts, which is not played.")
    compare: tuple[ScoreName, ...] = Field((), description="More scores to report in backtests and forecasts.")
    lags: Lags = Field(tuple(range(1, 13)), description="The window that the learned scores look at.")
    refit_every: int = Field(100, ge=1, description="New points in each stream between their fits.")

    @field_validator("score", "compare")
    @classmethod
    def _installed(cls, given: Any) -> Any:
        from strategies.confidence import SCORES

        for name in [given] if isinstance(given, str) else given:
            if missing := missing_extra(SCORES[name]):
                raise ValueError(f"{name} {missing}")
        return given


def _from_name(key: str, given: Any) -> Any:
    return {key: given} if isinstance(given, str) else given


Listed = Annotated[
    MemberSettings, BeforeValidator(partial(_from_name, "strategy"), json_schema_input_type=str | MemberSettings)
]
ListedStep = Annotated[
    StepSettings, BeforeValidator(partial(_from_name, "step"), json_schema_input_type=str | StepSettings)
]


def _default_members() -> tuple[MemberSettings, ...]:
    return assignment_for("", ()).use


class Assignment(Section):
    """The choice of strategies for the streams whose names match. Those streams are a group."""

    match: Patterns = Field(("*",), description="Patterns for the names of streams; by default all but z-streams.")
    use: tuple[Listed, ...] = Field(
        default_factory=_default_members,
        min_length=1,
        max_length=32,
        description="The members of the ensemble; by default those of the default ensemble.",
    )
    ensemble: Literal["learned", "mean", "geometric", "donate"] = Field(
        "learned", description="How the members' forecasts are combined."
    )
    refits: int = Field(5, ge=2, le=10, description="Successive fits that `donate` combines.")
    post: tuple[ListedStep, ...] = Field((), max_length=16, description="Post-processors, in order.")
    confidence: ConfidenceSettings | None = Field(None, description="Scores each forecast's uncertainty.")

    @field_validator("use")
    @classmethod
    def _distinct(cls, members: tuple[MemberSettings, ...]) -> tuple[MemberSettings, ...]:
        names = [member.name for member in members]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{name!r} is used twice; give one of them another `label`")
        return members

    @model_validator(mode="after")
    def _something_to_donate(self) -> Self:
        if self.ensemble == "donate" and not any(member.traits.refit_every for member in self.use):
            raise ValueError("`donate` combines successive fits, and none of these strategies is ever refitted")
        return self

    @property
    def refits_kept(self) -> int:
        """How many successive fits of each member are combined."""
        return self.refits if self.ensemble == "donate" else 1

    @cached_property
    def is_batched(self) -> bool:
        """Whether its streams are forecast together, rather than each at once on its own."""
        together = any(member.traits.isolated or member.traits.uses_siblings for member in self.use)
        return bool(together or self.post or self.confidence)


@cache
def default_assignments() -> tuple[Assignment, ...]:
    return tuple(map(Assignment.model_validate, DEFAULTS))


def assignment_for(stream: str, assignments: Sequence[Assignment]) -> Assignment:
    """The first assignment that matches the stream; the defaults come after the user's own."""
    if z_dimension(stream):
        assignments = [each for each in assignments if "match" in each.model_fields_set]
    return next(each for each in (*assignments, *default_assignments()) if matches(stream, each.match))
