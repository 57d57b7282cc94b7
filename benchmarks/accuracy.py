"""CRPS, duels and coverage against the published peers, on any folder of streams."""

import dataclasses
import tempfile
from collections import defaultdict
from pathlib import Path

import click
import numpy as np
from joblib import Parallel, delayed

from benchmarks.peers import PEERS, playing_rows, typical_steps
from crawler.analysis.backtest import backtest
from crawler.analysis.scores import coverage
from crawler.config import Config, load_config
from crawler.files import Recording, read_recordings
from crawler.forecasting.grid_detection import find_grid
from crawler.game.rules import DELAYS, SCENARIOS, Rules
from crawler.game.scenario_scores import score_scenarios
from crawler.game.settlement import classic_noise_scale, settle, with_classic_noise
from strategies.compiled import Floats

ROWS, HISTORY, FIRST_SCORED, MIN_SCORED = 1000, 500, 564, 50
EXPERTS = ("chronos", "laplace")
LIFTS = (0, 1, 2, 3)


def peer_scenarios(peer: str, stream: Recording, cache: Path) -> Floats:
    path = cache / peer / f"{stream.name}.npz"
    if not path.exists():
        scenarios = np.full((len(stream.values), len(DELAYS), SCENARIOS), np.nan)
        scenarios[HISTORY:] = list(PEERS[peer](stream.times, stream.values, HISTORY))
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, scenarios=scenarios)
    return np.load(path)["scenarios"]


def with_grid(scenarios: Floats, stream: Recording) -> Floats:
    """A peer as an expert player would use it: on the values that the stream takes, and on its repeats."""
    history = stream.values[:HISTORY]
    seen, grid = np.unique(history), find_grid(history)
    moves = np.abs(np.diff(history)).mean()
    if 1 < len(seen) < HISTORY / 10 and grid.tick * len(seen) < np.ptp(seen) / 2:
        nearest = seen[np.rint(np.interp(np.nan_to_num(scenarios), seen, np.arange(len(seen)))).astype(int)]
        scenarios = np.where((scenarios >= seen[0]) & (scenarios <= seen[-1]), nearest, scenarios)
    elif grid.step:
        scenarios = (grid.origin + grid.step * np.rint((scenarios * grid.scale - grid.origin) / grid.step)) / grid.scale
    if grid.tick > moves / 5:
        return scenarios
    scenarios = scenarios.copy()
    for column, step in enumerate(typical_steps(stream.times[:HISTORY])):
        repeats = int(SCENARIOS * np.mean(history[step:] == history[:-step]))
        for row, last in enumerate(stream.values[HISTORY:], HISTORY):
            if last in stream.values[:row]:
                scenarios[row, column, np.abs(scenarios[row, column] - last).argsort()[:repeats]] = last
    return scenarios


def pots(rules: Rules, ours: Floats, theirs: Floats, truths: Floats) -> Floats:
    """What each of two players wins, one against one."""
    rng, won = np.random.default_rng(0), np.zeros(2)
    for *pair, truth in zip(ours, theirs, truths, strict=True):
        pool = np.array([with_classic_noise(own, rng) for own in pair] if rules == "classic" else pair)
        result = settle(rules, pool, truth, rng)
        won += (result.skill + 1) / 2 if result and result.winners else 0
    return won


def measure(stream: Recording, rules: Rules, folder: Path, peers: list[str], cache: Path) -> dict:
    """Lists of figures, one entry for each horizon, keyed by (measure, rival or delay)."""
    ours = np.load(folder / f"{stream.name}.npz")["scenarios"]
    for row in range(1, len(ours)):
        ours[row] = np.where(np.isnan(ours[row]), ours[row - 1], ours[row])
    rivals = {peer: peer_scenarios(peer, stream, cache) for peer in peers}
    for peer in set(EXPERTS) & set(peers):
        expert, noise = with_grid(rivals[peer], stream), classic_noise_scale(stream.values[:HISTORY])
        for lift in LIFTS if rules == "classic" else [0]:
            rivals[f"{peer}+grid" + (f"@{lift}" if rules == "classic" else "")] = expert + lift * noise
    rng, found = np.random.default_rng(0), defaultdict(list)
    for column, delay in enumerate(DELAYS):
        made = playing_rows(stream.times, delay)[FIRST_SCORED:]
        truths, made = stream.values[FIRST_SCORED:][made >= HISTORY], made[made >= HISTORY]
        if len(made) < MIN_SCORED:
            continue

        def scored(scenarios: Floats, column=column, made=made, truths=truths) -> Floats:
            pairs = zip(np.sort(scenarios[made, column]), truths, strict=True)
            return np.array([score_scenarios(own, truth, rng.random()) for own, truth in pairs]).T

        if rules == "nearest":
            losses, percentiles = scored(ours)
            found["percentiles", delay].append(percentiles)
            for name, theirs in rivals.items():
                # Held to 0.5-2, so that no flat stream decides the mean.
                found["CRPS", name].append(np.clip((losses.mean() + 1e-9) / (scored(theirs)[0].mean() + 1e-9), 0.5, 2))
        for name, theirs in rivals.items():
            found[rules, name].append(pots(rules, ours[made, column], theirs[made, column], truths))
    return found


def figure(key: tuple, entries: list) -> float:
    if key[0] == "CRPS":
        return float(np.exp(np.log(entries).mean()))
    ours, theirs = np.sum(entries, axis=0)
    return ours / max(theirs, 1)


def report(by_stream: dict[str, dict], reference: str) -> None:
    pooled = defaultdict(list)
    for found in by_stream.values():
        for key, entries in found.items():
            pooled[key] += entries
    print("| Rival | CRPS over theirs | `nearest` duel | `classic` duel |\n|---|---|---|---|")
    for rival in [name for measure, name in pooled if measure == "nearest"]:
        classic = [key for key in pooled if key[0] == "classic" and key[1].split("@")[0] == rival]
        cells = [figure(key, pooled[key]) for key in (("CRPS", rival), ("nearest", rival))]
        print("| {} | {:.3f} | {:.2f} | {:.2f} |".format(rival, *cells, min(figure(k, pooled[k]) for k in classic)))
    print("\n| Delay | Inside 50% | Inside 90% | Inside 98% |\n|---|---|---|---|")
    for delay in DELAYS:
        if entries := pooled["percentiles", delay]:
            print("| {} | {:.1%} | {:.1%} | {:.1%} |".format(delay, *coverage(np.concatenate(entries)).values()))
    key = "CRPS", reference
    ratios = {name: figure(key, found[key]) for name, found in by_stream.items() if found[key]}
    lost = sorted(((ratio, name) for name, ratio in ratios.items() if ratio > 1), reverse=True)
    print(f"\nCRPS above {reference}'s on {len(lost)} of {len(ratios)} streams:")
    print(", ".join(f"{name} {ratio:.2f}" for ratio, name in lost))


def compare(streams: list[Recording], config: Config, peers: list[str], cache: Path) -> dict[str, dict]:
    by_stream: dict[str, dict] = {stream.name: defaultdict(list) for stream in streams}
    for rules in ("nearest", "classic"):
        with tempfile.TemporaryDirectory() as folder:
            settings = config.exchange.model_copy(update={"rules": rules, "rivals": ()})
            backtest(streams, config.plan(), settings, scenarios_out=Path(folder))
            measured = Parallel(-1)(delayed(measure)(each, rules, Path(folder), peers, cache) for each in streams)
        for stream, found in zip(streams, measured, strict=True):
            by_stream[stream.name].update(found)
    return by_stream


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--cache", required=True, type=click.Path(path_type=Path), help="Keeps the peers' scenarios (2 GB).")
@click.option("--peers", default=",".join(PEERS), show_default=True)
@click.option("--skip", default=0, help="Start this many rows into each file.")
@click.option("--config", "config_path", type=click.Path(path_type=Path))
def main(paths: tuple[Path, ...], cache: Path, peers: str, skip: int, config_path: Path | None) -> None:
    rows = slice(skip, skip + ROWS)
    streams = [
        dataclasses.replace(each, times=each.times[rows], values=each.values[rows])
        for each in read_recordings(paths)
        if len(each.times) >= skip + FIRST_SCORED + MIN_SCORED
    ]
    chosen = peers.split(",")
    report(compare(streams, load_config(config_path), chosen, cache / f"from_{skip}" if skip else cache), chosen[0])


if __name__ == "__main__":
    main()
