"""A panel's own feature columns, as the post-processors are given them."""

from collections.abc import Mapping, Sequence

import numpy as np

from crawler.errors import InputError
from crawler.files import Recording
from crawler.forecasting.settings import Assignment, assignment_for
from strategies import Series
from strategies.compiled import Floats
from strategies.exposure import MIN_STREAMS, ExposureOptions, matching_columns


def newest_features(streams: Sequence[Series], recordings: Mapping[str, Recording]) -> dict[str, Floats]:
    """Each feature column's value in the row of each stream's newest point, or NaN where it has none."""
    columns: dict[str, Floats] = {}
    for index, series in enumerate(streams):
        if (recording := recordings.get(series.name)) and recording.features:
            row = recording.times.searchsorted(series.times[-1], side="right") - 1
            for name, column in recording.features.items() if row >= 0 else ():
                if name not in columns:
                    columns[name] = np.full(len(streams), np.nan)
                columns[name][index] = column[row]
    return columns


def check_feature_columns(recordings: Mapping[str, Recording], assignments: Sequence[Assignment]) -> None:
    """Raise InputError if a post-processor names columns that these streams lack, or more than they can bear."""
    for assignment in assignments:
        for step in assignment.post:
            if not (isinstance(step.options, ExposureOptions) and step.options.columns):
                continue
            own = [each for name, each in recordings.items() if assignment_for(name, assignments) is assignment]
            names = dict.fromkeys(name for each in own for name in each.features)
            try:
                count = len(matching_columns(step.options.columns if own else (), names)) + len(step.options.features)
            except ValueError as error:
                raise InputError(f"{step.name}: {error}.") from None
            if 0 < len(own) < count + MIN_STREAMS:
                raise InputError(
                    f"{step.name}: {count} features need at least {count + MIN_STREAMS} series, not {len(own)}."
                )
