"""Lead times: how far ahead a backtest's forecasts look, and what that is called on the streams' calendar."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from crawler.forecasting.targets import Targets
from strategies.calendars import Calendar
from strategies.calendars.durations import describe_interval, format_duration
from strategies.calendars.intervals import Interval
from strategies.calendars.monthly import Monthly


class Spacing(NamedTuple):
    """The usual time between a stream's points, such as 3 months."""

    amount: float = 1
    unit: str = "step"

    @classmethod
    def of(cls, calendar: Calendar) -> "Spacing":
        schedule = calendar.schedule
        if isinstance(schedule, Monthly) and len(schedule.days) == 1:
            return cls(1, "year") if schedule.stride == 12 else cls(schedule.stride, "month")
        if isinstance(schedule, Interval) and calendar.is_regular:
            *amount, unit = describe_interval(schedule.spacing).split()[1:]
            return cls(float(amount[0]) if amount else 1, unit.removesuffix("s"))
        return cls(1, "weekday") if calendar.description.startswith("weekdays") else cls()

    @classmethod
    def shared(cls, spacings: Collection["Spacing"]) -> "Spacing":
        """The spacing of nearly all the streams, or else plain steps. A few may be too short to show theirs."""
        usual = max(set(spacings), key=list(spacings).count, default=cls())
        others = [each for each in spacings if each != usual]
        return usual if len(others) <= len(spacings) / 20 else cls()

    @property
    def is_daily_or_slower(self) -> bool:
        return self.unit in ("day", "weekday", "week", "month", "year")

    def times(self, steps: int) -> str:
        amount = self.amount * steps
        return f"{amount:,.10g} {self.unit}{'' if amount == 1 else 's'}"


class Lead(NamedTuple):
    """One of the game's delays, a horizon or a step. They sort in that order, each kind nearest first."""

    kind: Literal["delay", "horizon", "step"]
    size: float
    """In seconds, or for a step in points."""
    text: str = ""

    @property
    def fields(self) -> dict[str, Any]:
        """What names it in JSON."""
        return {self.kind: self.text or self.size}


def target_leads(targets: Targets) -> list[Lead]:
    """The lead of each horizon and step, in the order of their forecasts."""
    horizons = [Lead("horizon", each.mean_seconds, str(each)) for each in targets.horizons]
    return horizons + [Lead("step", step) for step in range(1, targets.steps + 1)]


def lead_labels(lags: dict[Lead, int], spacing: Spacing) -> dict[Lead, str]:
    """A distinct label for each lead, given the usual number of points from its forecasts to their outcomes."""
    labels = {}
    for lead, lag in sorted(lags.items()):
        if lead.kind == "step":
            labels[lead] = spacing.times(int(lead.size))
        elif lead.kind == "horizon":
            months = lead.text.removesuffix("mo")
            label = Spacing(1, "month").times(int(months)) if months.isdigit() else lead.text
            labels[lead] = f"{label} (horizon)" if Lead("step", 1) in lags else label
        elif lag and spacing.is_daily_or_slower:
            labels[lead] = f"{spacing.times(lag)} (delay {format_duration(lead.size)})"
        else:
            labels[lead] = f"{lead.size:,} s"
    return labels
