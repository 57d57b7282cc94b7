"""The settings that say what a stream's times and values mean: its time zone, its holidays and its bounds."""

from typing import Annotated

import numpy as np
from pydantic import Field, PlainValidator, field_validator

from crawler.errors import InputError
from crawler.game.bounds import Bounds
from crawler.runtime.settings import Section, matches
from strategies.calendars import Region
from strategies.compiled import Floats

StatedBounds = Annotated[Bounds, PlainValidator(Bounds.parse, json_schema_input_type=list[float | None] | str)]


class DataSettings(Section):
    """The top-level keys that describe the streams' data."""

    timezone: str | None = Field(
        None,
        description="The zone of daily cycles and zoneless times, such as Europe/Berlin. By default a file's, or UTC.",
    )
    holidays: str | None = Field(None, description="The country of the public holidays, such as US or DE-BY.")
    bounds: dict[str, StatedBounds] = Field(
        {}, description="`[low, high]` for each pattern of names; the first match decides, and `null` is an open end."
    )

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        return name and Region(name).name

    @field_validator("holidays")
    @classmethod
    def _known_country(cls, code: str | None) -> str | None:
        return Region(holidays=code).holiday_code

    def region(self) -> Region:
        """The region of streams whose times are epoch seconds."""
        return Region(self.timezone or "UTC", self.holidays)

    def bounds_for(self, stream: str) -> Bounds | None:
        """The stated bounds of a stream, if any."""
        return next((own for pattern, own in self.bounds.items() if matches(stream, (pattern,))), None)

    def overridden(self, timezone: str | None, holidays: str | None, bounds: object) -> "DataSettings":
        """These settings under those of a call or a command that are not None. Raises InputError."""
        try:
            return DataSettings.model_construct(
                timezone=Region(str(timezone)).name if timezone else self.timezone,
                holidays=Region(holidays=holidays).holiday_code if holidays else self.holidays,
                bounds=self.bounds if bounds is None else {"*": Bounds.parse(bounds)},
            )
        except ValueError as error:
            raise InputError(f"{str(error)[:1].upper()}{str(error)[1:].rstrip('.')}.") from None

    def region_of(self, times: Floats, offsets: Floats | None) -> Region:
        """The stated region, or else the one that the times' own offsets show."""
        if self.timezone or offsets is None or not (known := ~np.isnan(offsets)).any():
            return self.region()
        return Region.from_offsets(times[known], offsets[known], self.holidays)


def in_utc(times: Floats, offsets: Floats | None, region: Region) -> Floats:
    """Epoch seconds. A time whose offset is NaN was read off the region's clock."""
    return times if offsets is None else np.where(np.isnan(offsets), region.to_utc(times), times)


def check_values(name: str, values: Floats, bounds: Bounds | None) -> None:
    """Raise InputError if the values break their stated bounds."""
    if bounds and (violation := bounds.violation(float(values.min()), float(values.max()))):
        raise InputError(f"In {name}, {violation}. Correct the value or widen the bounds.")
