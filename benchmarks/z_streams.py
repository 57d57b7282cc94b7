"""Calibration of what a publisher reads back, and the copula strategy against its rivals on z2 and z3.

    python benchmarks/z_streams.py DATA [--rows N]

DATA holds MANIFEST.csv, with the columns `file` and `group`, and the streams that it names. Each group is
published together on the embedded exchange, under the default rules, with the crawler and the baseline playing.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
import structlog
from scipy.special import ndtri

from crawler.exchange.embedded.client import EmbeddedClient
from crawler.exchange.embedded.factory import create_exchange
from crawler.exchange.feeds.replay import Replay, with_stream_names
from crawler.exchange.interface import Listing
from crawler.exchange.settings import ExchangeSettings
from crawler.files import Recording, read_recordings
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.settings import assignment_for
from crawler.game.percentile import percentile
from crawler.game.settlement import settle
from crawler.play.context import Plan
from crawler.play.crawler import Crawler
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.virtual import VirtualDriver
from crawler.runtime.workers import InlineWorkers
from strategies.distribution import even_levels
from strategies.z_streams import z_dimension

WARM_UP = 200
DELAYS = (70, 3555)
NORMAL = ndtri(even_levels(225))


def publish(recordings: list[Recording], pooled: dict[int, list[float]]) -> list[Recording]:
    """The z-streams of a group. `pooled` gathers the percentiles that counting the baseline would have given."""
    driver, rng = VirtualDriver(min(recording.times[0] for recording in recordings) - 1), np.random.default_rng(0)
    settings = ExchangeSettings(delays=DELAYS, rivals=("baseline",), z_streams=True, history=100_000)
    engine, _ = create_exchange(settings, driver, rng, workers := InlineWorkers())
    crawler = Crawler(Plan(), driver, rng, EmbeddedClient(engine, "us", "us"), Database(None), workers, LogAggregator())
    crawler.context.terms = engine.terms

    def arrived(stream) -> None:
        if not z_dimension(stream.name):
            crawler.announce(stream.name, Listing(1.0, own=True), stream.times[-1] + 1)
            for delay, pool in stream.pools.items():
                if len(stream.times) > WARM_UP and (everyone := [entry.scenarios for entry in pool.live.values()]):
                    pooled[delay].append(percentile("nearest", everyone, stream.values[-1], rng.random()).level)

    engine.on_arrival.append(arrived)
    jobs = [job for job in crawler.jobs() if job.name not in ("discover", "rewards")]
    end = max(recording.times[-1] for recording in recordings) + 1
    driver.run(driver.drive([*jobs, Replay(engine, recordings).job(every=0)], end))
    return [
        Recording(name, *stream.newest_points(10**6)) for name, stream in engine.streams.items() if z_dimension(name)
    ]


def submissions(recording: Recording, name_for_defaults: str) -> np.ndarray:
    """[row, delay, scenario], each made from that row and those before it."""
    pipeline = Pipeline(recording.name, assignment_for(name_for_defaults, ()), DELAYS, 0, print)
    made = np.empty((len(recording.times), len(DELAYS), 225))
    for row in range(len(made)):
        pipeline.observe(recording.times[row : row + 1], recording.values[row : row + 1])
        made[row] = [forecast.scenarios() for forecast in pipeline.forecast()]
    return made


def crps(ordered: np.ndarray, truths: np.ndarray) -> float:
    errors = truths[:, None] - ordered
    return float(2 * np.mean(errors * (even_levels(225) - (errors < 0))))


def contest(recording: Recording) -> list[list[float]]:
    """For each delay: the default's CRPS over each rival's, then its mean pay playing each rival alone."""
    ours, ensemble = submissions(recording, recording.name), submissions(recording, "plain.json")
    rng = np.random.default_rng(0)
    results = []
    for column, delay in enumerate(DELAYS):
        made = recording.times.searchsorted(recording.times - delay - 1, "right") - 1
        scored = np.flatnonzero((made >= 0) & (np.arange(len(made)) >= WARM_UP))
        truths, mine = recording.values[scored], ours[made[scored], column]
        rivals = np.broadcast_to(NORMAL, mine.shape), ensemble[made[scored], column]
        pay = [
            np.mean(
                [
                    settle("nearest", np.array(pool), truth, rng).skill[0]
                    for *pool, truth in zip(mine, rival, truths, strict=True)
                ]
            )
            for rival in rivals
        ]
        results.append([*(crps(mine, truths) / crps(rival, truths) for rival in rivals), *pay])
    return results


def calibration(label: str, z: np.ndarray) -> None:
    covered = "  ".join(f"{np.mean(np.abs(z) < ndtri(0.5 + share / 2)):6.1%}" for share in (0.5, 0.8, 0.9, 0.98))
    print(f"{label:28}{len(z):7}  {covered}  {z.mean():+5.2f}  {z.std():5.2f}  {np.mean(np.abs(z) > 3):6.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=2000, help="of each group's longest stream")
    options = parser.parse_args()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("error"))
    groups = defaultdict(list)
    for row in csv.DictReader((options.data / "MANIFEST.csv").read_text().splitlines()):
        if row["group"]:
            groups[row["group"]].append(options.data / row["file"])

    pooled, scores, results = defaultdict(list), defaultdict(list), defaultdict(list)
    print(f"{'':22}{'CRPS against':>20}{'pay against':>20}\n{'':22}" + f"{'normal':>10}{'ensemble':>10}" * 2)

    def show(label: str, rows: list[list[float]]) -> None:
        means = np.mean(rows, axis=0)
        print(f"{label:22}{means[0]:10.3f}{means[1]:10.3f}{means[2]:+10.3f}{means[3]:+10.3f}", flush=True)

    for group, paths in groups.items():
        recordings = with_stream_names(read_recordings(paths))
        end = min(recording.times[: options.rows][-1] for recording in recordings)
        recordings = [
            Recording(each.name, each.times[each.times <= end], each.values[each.times <= end]) for each in recordings
        ]
        in_group = defaultdict(list)
        for derived in publish(recordings, pooled):
            if derived.name.startswith("z1"):
                scores[int(derived.name.split("~")[-1].removesuffix(".json"))] += derived.values[WARM_UP:].tolist()
            if len(derived.times) > 2 * WARM_UP:
                in_group[derived.name[:2]] += contest(derived)
        for kind, rows in in_group.items():
            results[kind] += rows
            if kind != "z1":
                show(f"{kind} {group}", rows)
    for kind, rows in results.items():
        show(f"{kind} all", rows)

    print(f"\n{'':28} points     50%     80%     90%     98%   mean     sd   |z|>3")
    for delay in DELAYS:
        calibration(f"z1, {delay} s", np.array(scores[delay]))
        calibration("  with the baseline counted", ndtri(pooled[delay]))


if __name__ == "__main__":
    main()
