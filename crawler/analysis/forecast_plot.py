"""A picture of series' pasts and forecasts."""

import io
import math
import warnings
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crawler.analysis.report.charts import INK, ORANGE, draw_future, draw_limit, style
from crawler.files import Recording
from crawler.forecasting.data_settings import in_utc
from crawler.forecasting.once import SeriesForecast
from crawler.runtime.text import printable
from strategies.compiled import Floats

MAX_PANELS = 12
MIN_PAST_POINTS = 60
PAST_PER_FUTURE = 4


def draw_forecasts(
    results: Sequence[tuple[Recording, SeriesForecast]], levels: Sequence[float], limit: float | None, format: str
) -> bytes:
    """A panel for each series, with a band between each pair of levels, as a file of this format."""
    columns = 1 if len(results) < 4 else 2
    rows, picture = math.ceil(len(results) / columns), io.BytesIO()
    with style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure((10 + 3 * (columns - 1), 2 + 2.2 * rows), layout="constrained")
        for index, (recording, result) in enumerate(results, 1):
            _draw_panel(figure.add_subplot(rows, columns, index), recording, result, levels, limit)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=7)
        figure.savefig(picture, format=format, dpi=120)
    return picture.getvalue()


def _draw_panel(
    axes: Axes, recording: Recording, result: SeriesForecast, levels: Sequence[float], limit: float | None
) -> None:
    forecasts = sorted((each.forecast for each in result.forecasts), key=lambda each: each.timestamp)
    region, last = forecasts[0].region, recording.values[-1]

    def dated(times: Floats) -> np.ndarray:
        return (region.to_local(times) * 1e3).round().astype(np.int64).astype("M8[ms]")

    past = in_utc(recording.times, recording.offsets, region)
    future = np.array([past[-1], *(each.timestamp for each in forecasts)])
    start = min(past.searchsorted(past[-1] - PAST_PER_FUTURE * np.ptp(future)), max(len(past) - MIN_PAST_POINTS, 0))
    axes.plot(dated(past[start:]), recording.values[start:], color=INK, linewidth=1, label="past")
    paths = {level: [last, *(each.quantiles(level)[0] for each in forecasts)] for level in {*levels, 0.5}}
    draw_future(axes, dated(future), paths, levels)
    if limit is not None:
        draw_limit(axes, limit)
        if result.crossing and result.crossing.likely <= future[-1]:
            axes.plot(dated(np.array([result.crossing.likely])), [limit], "o", color=ORANGE, label="likely crossing")
    axes.set_title(printable(recording.name)[:80], loc="left")
    axes.margins(x=0.01)
