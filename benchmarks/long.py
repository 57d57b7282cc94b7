"""Accuracy on streams of weeks to years, from the next point to a week ahead, beside Chronos-2."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.peers import chronos_path
from crawler import Forecaster
from crawler.files import Recording, read_recordings
from strategies.compiled import Floats
from strategies.gaps import usual_gap
from strategies.memory import DAY, HOUR

ORIGINS = 32
DECILES = np.linspace(0.1, 0.9, 9)
POINTS_AHEAD = {"near": (1, 2, 3, 4, 6, 8), "mid": (12, 16, 24, 32, 48, 64)}
HOURS_AHEAD = range(24, 169, 7)
BANDS = [*POINTS_AHEAD, "far"]
THINNED_GAP = 900
"""Days ahead, Chronos-2 is given a point this often at most, so that its context spans weeks."""

Player = Callable[[Recording, Floats, Floats], Iterator[Floats]]
"""Given a stream, the rows to forecast from and the seconds ahead, it yields [horizon, level] for each row."""


def ours(stream: Recording, origins: Floats, horizons: Floats) -> Iterator[Floats]:
    """The deciles, and then the 1% and 99% quantiles."""
    forecaster = Forecaster(horizons=horizons.tolist())
    for start, end in zip([0, *(origins + 1)], origins + 1, strict=False):
        forecaster.update(stream.values[start:end], stream.times[start:end])
        yield np.array([each.quantiles([*DECILES, 0.01, 0.99]) for each in forecaster.forecast()])


def chronos(stream: Recording, origins: Floats, horizons: Floats) -> Iterator[Floats]:
    """The deciles. Missing points are marked; a market that closes is given as rows, and told each target's row."""
    gap = usual_gap(stream.times, len(stream.times))
    slots = np.rint((stream.times - stream.times[0]) / gap).astype(int)
    padded = np.full(slots[-1] + 1, np.nan)
    padded[slots] = stream.values
    stride = max(int(THINNED_GAP // gap), 1)
    for row in origins:
        if stride == 1 and len(slots) < 0.8 * len(padded):
            steps = stream.times.searchsorted(stream.times[row] + horizons) - row
            yield chronos_path(stream.values[: row + 1], steps.max(), DECILES)[steps - 1]
            continue
        deciles, strides = np.empty((len(horizons), len(DECILES))), np.where(horizons >= DAY, stride, 1)
        for own in set(strides):
            steps = (horizons[strides == own] // (own * gap)).astype(int)
            deciles[strides == own] = chronos_path(padded[slots[row] :: -own][::-1], steps.max(), DECILES)[steps - 1]
        yield deciles


def scores(stream: Recording, player: Player) -> pd.DataFrame:
    """For each band: the mean pinball loss at the deciles, and the coverage of the central 80% and 98%."""
    times, gap = stream.times, usual_gap(stream.times, len(stream.times))
    bands = {band: gap * np.array(steps) for band, steps in POINTS_AHEAD.items()} | {
        "far": HOUR * np.array(HOURS_AHEAD)
    }
    horizons = np.unique(np.concatenate(list(bands.values())))
    # One origin at random in each of 32 equal parts of the later half, leaving two weeks of history and one to come.
    first, last = times.searchsorted([max(times[0] + 14 * DAY, (times[0] + times[-1]) / 2), times[-1] - 7 * DAY])
    shares = (np.arange(ORIGINS) + np.random.default_rng(0).random(ORIGINS)) / ORIGINS
    origins = (first + shares * (last - first)).astype(int)
    outcomes = pd.Series(stream.values, times).reindex((times[origins, None] + horizons).ravel()).to_numpy()
    quantiles = np.concatenate(list(player(stream, origins, horizons)))
    rows = {}
    for band, own in bands.items():
        scored = np.tile(np.isin(horizons, own), ORIGINS) & ~np.isnan(outcomes)
        misses = outcomes[scored, None] - quantiles[scored]
        rows[band] = {"loss": (misses[:, :9] * (DECILES - (misses[:, :9] < 0))).mean()}
        # Outcomes often lie on an interval's edge, so a calibrated level falls between the two counts.
        for name, low, high in (("80%", misses[:, 0], misses[:, 8]), ("98%", misses[:, -2], misses[:, -1])):
            rows[band][f"{name} inside"] = 100 * ((low > 0) & (high < 0)).mean()
            rows[band][f"{name} with edges"] = 100 * ((low >= 0) & (high <= 0)).mean()
    return pd.DataFrame(rows).T


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--cache", type=click.Path(path_type=Path), required=True, help="A CSV file of Chronos-2's losses.")
def main(paths: tuple[Path, ...], cache: Path) -> None:
    recorded = pd.read_csv(cache) if cache.exists() else pd.DataFrame(columns=["peer", "stream", *BANDS])
    ratios, coverages, seconds = {}, [], 0.0
    with threadpool_limits(1):
        for stream in read_recordings(paths):
            if recorded.query("peer == 'chronos' and stream == @stream.name").empty:
                recorded.loc[len(recorded)] = ["chronos", stream.name, *scores(stream, chronos)["loss"]]
                recorded.to_csv(cache, index=False)
            theirs = recorded.query("peer == 'chronos' and stream == @stream.name")[BANDS].iloc[0]
            started = time.process_time()
            own = scores(stream, ours)
            seconds += time.process_time() - started
            ratios[stream.name] = own["loss"] / theirs.astype(float)
            coverages.append(own.drop(columns="loss"))
    table = pd.DataFrame(ratios).T
    logs = np.log(table.clip(0.5, 2))
    summary = {"over Chronos-2": np.exp(logs.mean()), "error": logs.sem(), "streams behind": (table > 1).sum()}
    print(table.round(2).to_string(), end="\n\n")
    print(pd.DataFrame(summary).join(sum(coverages) / len(coverages)).round(3).to_string())
    print(f"\n{seconds:.0f} s of CPU")


if __name__ == "__main__":
    main()
