"""Sweeps: one setting tried at several values, chosen on the earlier points and judged on the later."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError

from crawler.analysis.cohorts import cohort_numbers
from crawler.analysis.comparison import CRASHED, PairedScores, compare, without_verdicts
from crawler.errors import InputError
from crawler.files import Recording
from crawler.forecasting.settings import Assignment, MemberSettings, assignment_for
from crawler.play.context import Plan

MAX_VALUES = 32

Place = tuple[str | int, ...]
"""The fields and indices that lead from a plan to one setting."""


class Sweep(NamedTuple):
    """A setting's name, such as `window` or `drift.window`, and the values to try."""

    option: str
    values: Sequence[Any]

    @classmethod
    def parse(cls, text: str) -> "Sweep":
        """The sweep in text such as "window=5,10,20", whose values are read as in a configuration."""
        option, equals, listed = text.partition("=")
        problem = InputError(f"Write a sweep as OPTION=A,B,C, such as window=5,10,20, not {text!r:.60}.")
        if not equals or not option.strip() or listed.count("[") + listed.count("{") > 4 * MAX_VALUES:
            raise problem
        try:
            loaded = YAML(typ="safe", pure=True).load(f"[{listed}]")
            return cls(option.strip(), json.loads(json.dumps(loaded, default=str)))
        except (YAMLError, ValueError, TypeError):
            raise problem from None

    def plans(self, plan: Plan) -> list[Plan]:
        """The plan with each value. Raises InputError."""
        if not 2 <= len(self.values) <= MAX_VALUES:
            raise InputError(f"A sweep takes from 2 to {MAX_VALUES} values, not {len(self.values)}.")
        base = plan if plan.strategies else replace(plan, strategies=(Assignment(use=assignment_for("", ()).use),))
        places, plans = self._places(base), []
        for value in self.values:
            plans.append(base)
            try:
                for place in places:
                    plans[-1] = _with_value(plans[-1], place, value)
            except ValidationError as error:
                problem = error.errors()[0]["msg"].removeprefix("Value error, ").replace("Input should", "it should")
                raise InputError(f"{self.option} cannot be {value!r:.60}: {problem}.") from None
        return plans

    def _places(self, plan: Plan) -> list[Place]:
        settings = list(_settings(plan))
        names = list(dict.fromkeys(name for name, _ in settings))
        found = [name for name in names if name == self.option]
        found = found or [name for name in names if name.endswith(f".{self.option}")]
        if len(found) > 1:
            raise InputError(f"Several settings are called {self.option}; name one of {', '.join(found)}.")
        if not found:
            close = get_close_matches(self.option, names, 1)
            hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(names)}."
            raise InputError(f"The configuration has no setting called {self.option!r:.60} to sweep; {hint}")
        return [place for name, place in settings if name == found[0]]


def _settings(plan: Plan) -> Iterator[tuple[str, Place]]:
    """Each setting that can be swept, by its full name."""
    for at, entry in enumerate(plan.strategies):
        for kind, parts in (("use", entry.use), ("post", entry.post)):
            for index, part in enumerate(parts):
                place, options = ("strategies", at, kind, index), part.found.Options.model_fields
                yield from ((f"{part.name}.{name}", (*place, "options", name)) for name in options)
                if isinstance(part, MemberSettings) and "weight" not in options:
                    yield f"{part.name}.weight", (*place, "weight")
        yield from ((name, ("strategies", at, name)) for name in ("ensemble", "refits"))
        for name in type(entry.confidence).model_fields if entry.confidence else ():
            yield f"confidence.{name}", ("strategies", at, "confidence", name)
    yield from ((f"bankroll.{name}", ("bankroll", name)) for name in type(plan.bankroll).model_fields)


def _with_value(node: Any, place: Place, value: Any) -> Any:
    """A copy of the settings with one value replaced, and validated again."""
    if not place:
        return value
    key, rest = place[0], place[1:]
    if isinstance(key, int):
        return (*node[:key], _with_value(node[key], rest, value), *node[key + 1 :])
    changed = {key: _with_value(getattr(node, key), rest, value)}
    if not isinstance(node, BaseModel):
        return replace(node, **changed)
    return type(node).model_validate({name: getattr(node, name) for name in node.model_fields_set} | changed)


def split_times(recordings: Sequence[Recording]) -> dict[str, float]:
    """The time at which each stream's later half begins. Streams that were live together share one."""
    cohorts: dict[int, list[Recording]] = {}
    numbers = cohort_numbers([(each.times[0], each.times[-1]) for each in recordings])
    for number, recording in zip(numbers.tolist(), recordings, strict=True):
        cohorts.setdefault(number, []).append(recording)
    splits: dict[str, float] = {}
    for cohort in cohorts.values():
        times = np.concatenate([each.times for each in cohort])
        weights = np.concatenate([np.full(len(each.times), 1 / len(each.times)) for each in cohort])
        middle = float(np.quantile(times, 0.5, weights=weights, method="inverted_cdf"))
        splits |= dict.fromkeys((each.name for each in cohort), middle)
    return splits


def judge(
    values: Sequence[Any], pairs: Sequence[list[PairedScores] | None], splits: Mapping[str, float]
) -> dict[str, Any]:
    """Each value's differences from the baseline, and the verdict on the best. A value that crashed has no pairs.

    The later part holds only forecasts that were made once every outcome of the earlier part was known.
    """
    rows: list[dict[str, Any]] = []
    for value, own in zip(values, pairs, strict=True):
        earlier = own and compare([each.where(each.met_at <= splits[each.stream]) for each in own])
        later = own and compare([each.where(each.made_at >= splits[each.stream]) for each in own])
        rows.append({"value": value, "crashed": own is None, "earlier": earlier or None, "later": later or None})

    def loss(row: dict[str, Any]) -> tuple[float, float]:
        crps, winnings = row["earlier"]["crps"], row["earlier"]["winnings"]
        return crps["difference"], -winnings["difference"] if winnings else 0.0

    best = min((row for row in rows if row["earlier"] and row["earlier"]["scored"]), key=loss, default=None)
    unjudged = compare([]) | ({"verdict": CRASHED} if None in pairs else {})
    return {
        "chosen": best and best["value"],
        **(best["later"] if best else unjudged),
        "values": [without_verdicts(row) for row in rows],
    }
