"""The backtest: plays groups of recorded streams in parallel, for one configuration or several, and judges them."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from joblib import Parallel, delayed, effective_n_jobs

from crawler.analysis import comparison
from crawler.analysis.alert_preview import alert_rows, watching_everything
from crawler.analysis.backtest_run import RunResult, play_group
from crawler.analysis.backtest_summary import Summary, crashes
from crawler.analysis.panel import corr_differences
from crawler.analysis.recorder import ReportOptions, relabel
from crawler.analysis.report_data import merged
from crawler.analysis.sweep import Sweep, judge, split_times
from crawler.analysis.traces import sample
from crawler.errors import InputError
from crawler.exchange.feeds.replay import with_stream_names
from crawler.exchange.interface import Listing
from crawler.exchange.settings import ExchangeSettings
from crawler.files import Recording
from crawler.forecasting.feature_columns import check_feature_columns
from crawler.game.names import stem_of
from crawler.play.context import Plan
from crawler.play.discovery import ignore_reason
from crawler.play.regions import localised
from crawler.runtime.settings import matches
from crawler.watch.settings import WatchSettings

MIN_ROWS_FOR_PARALLEL = 3000
TOTAL_SAMPLES, MAX_SAMPLES, MIN_SAMPLES = 20_000, 200, 10


class NamedPlan(NamedTuple):
    """A plan, with what verdicts call it."""

    name: str
    plan: Plan


class _Task(NamedTuple):
    """The arguments of `play_group`."""

    recordings: list[Recording]
    plan: Plan
    settings: ExchangeSettings
    scenario_files: dict[str, Path]
    options: ReportOptions | None
    keep_outcomes: bool


def backtest(
    recordings: Sequence[Recording],
    plan: Plan,
    settings: ExchangeSettings,
    *,
    name: str = "this configuration",
    against: NamedPlan | None = None,
    sweep: Sweep | None = None,
    plays_game: bool = True,
    alerts: bool = False,
    together: bool = False,
    scenarios_out: Path | None = None,
    trace: tuple[str, ...] | None = None,
    jobs: int = -1,
    on_progress: Callable[[float], None] = lambda share: None,
) -> dict[str, Any]:
    """Play the recordings, and return what `crawler backtest --json` prints.

    Each file is a group with a bankroll of its own, unless `together`. Without `plays_game`, only the plan's horizons
    and steps are forecast. With `alerts` every stream is watched, and without it none. `on_progress` receives the share
    of the work just done. With `trace`, patterns for the streams to draw first, the result also has `report_data`.
    """
    plans = [NamedPlan(name, plan), *([against] if against else ())]
    if sweep:
        plans += map(NamedPlan, (f"{sweep.option}={value}" for value in sweep.values), sweep.plans(plan))
    named = with_stream_names(recordings)
    files = {} if scenarios_out is None else _scenario_files(scenarios_out, recordings, named)
    settings = settings if plays_game else settings.model_copy(update={"rivals": ()})
    tasks = []
    for index, (_, own) in enumerate(plans):
        streams = own.streams if plays_game else own.streams.model_copy(update={"delays": ()})
        own = replace(own, streams=streams, targets=plan.targets, watch=WatchSettings())
        own = watching_everything(replace(own, watch=plan.watch)) if alerts else own
        outputs = (files, trace) if index == 0 else ({}, None)
        tasks.append(_tasks(named, own, settings, together, *outputs, keep_outcomes=len(plans) > 1))
    played = iter(_play([task for own in tasks for task in own], jobs, on_progress))
    runs = [[next(played) for _ in own] for own in tasks]

    names = _series_names(recordings, named)
    summary = Summary(runs[0], names)
    failures = [{"in": each.name, **crash} for each, own in zip(plans, runs, strict=True) for crash in crashes(own)]
    result = {"crashes": failures, **summary.document(settings.rules, plan.seed)}
    by_name = {each.name: each for task in tasks[0] for each in task.recordings}
    if alerts:
        result["alerts"] = alert_rows((each for run in runs[0] for each in run.alerts), by_name, names)
    if sweep:
        baseline = 1 if against else 0
        result["sweep"] = _sweep(sweep, runs[baseline + 1 :], runs[baseline], plans[baseline].name, by_name)
    elif against:
        result["comparison"] = _comparison(runs[0], runs[1], name, against.name, by_name, summary)
        result["comparison"]["corr"] = corr_differences(result["panels"], Summary(runs[1], names).panels(plan.seed))
    if parts := [each.report_data for each in runs[0] if each.report_data]:
        result["report_data"] = relabel(merged(parts), summary.labels)
    return result


def _tasks(
    recordings: Sequence[Recording],
    plan: Plan,
    settings: ExchangeSettings,
    together: bool,
    files: dict[str, Path],
    trace: tuple[str, ...] | None,
    keep_outcomes: bool,
) -> list[_Task]:
    """A task for each group, the largest first."""
    groups: dict[object, list[Recording]] = {}
    for recording in recordings:
        groups.setdefault(together or recording.group or (recording.name,), []).append(localised(recording, plan.data))
    wanted = {each.name for each in recordings if not ignore_reason(each.name, Listing(1.0), plan.streams)}
    traced = set(sample(wanted, lambda name: matches(name, trace or ())))
    samples = min(max(TOTAL_SAMPLES // len(groups), MIN_SAMPLES), MAX_SAMPLES)
    tasks: list[_Task] = []
    for group in sorted(groups.values(), key=_rows, reverse=True):
        check_feature_columns({each.name: each for each in group if each.name in wanted}, plan.strategies)
        names = [each.name for each in group]
        options = None if trace is None else ReportOptions([n for n in names if n in traced], samples, not tasks)
        tasks.append(_Task(group, plan, settings, {n: files[n] for n in names if files}, options, keep_outcomes))
    return tasks


def _play(tasks: list[_Task], jobs: int, on_progress: Callable[[float], None]) -> list[RunResult]:
    sizes = [_rows(task.recordings) for task in tasks]
    total = sum(sizes)
    if total - max(sizes) < MIN_ROWS_FOR_PARALLEL or effective_n_jobs(jobs) == 1:
        return _outside_event_loop(
            lambda: [play_group(*task, lambda rows: on_progress(rows / total)) for task in tasks]
        )
    results = []
    played = Parallel(jobs, return_as="generator")(delayed(play_group)(*task) for task in tasks)
    for size, result in zip(sizes, played, strict=True):
        results.append(result)
        on_progress(size / total)
    return results


def _outside_event_loop(play: Callable[[], list[RunResult]]) -> list[RunResult]:
    """Call `play`, in another thread if this one is running an event loop, as a notebook's is."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(play).result()
    return play()


def _paired(
    ours: list[RunResult], others: list[RunResult], recordings: dict[str, Recording]
) -> list[comparison.PairedScores]:
    own, other = ({key: each for run in runs for key, each in run.outcomes.items()} for runs in (ours, others))
    if own and not own.keys() & other.keys():
        raise InputError("Nothing can be compared: the two `streams` sections have no stream and delay in common.")
    return comparison.paired(own, other, recordings)


def _comparison(
    ours: list[RunResult],
    others: list[RunResult],
    name: str,
    against: str,
    recordings: dict[str, Recording],
    summary: Summary,
) -> dict[str, Any]:
    pairs = _paired(ours, others, recordings)
    compared = comparison.compare(pairs)
    if crashes([*ours, *others]):
        compared = comparison.without_verdicts(compared) | {"verdict": comparison.CRASHED}
    by_lead = comparison.breakdown(pairs, lambda each: each.lead)
    by_stream = comparison.breakdown(pairs, lambda each: each.stream)
    return {
        "name": name,
        "against": against,
        "level": comparison.LEVEL,
        "summary": comparison.summary(compared, name, against),
        **compared,
        "leads": [lead.fields | {"label": summary.labels[lead]} | row for lead, row in by_lead],
        "streams": [{"stream": stream, "series": summary.series(stream)} | row for stream, row in by_stream],
    }


def _sweep(
    sweep: Sweep, runs: list[list[RunResult]], baseline: list[RunResult], against: str, recordings: dict[str, Recording]
) -> dict[str, Any]:
    pairs = [None if crashes([*own, *baseline]) else _paired(own, baseline, recordings) for own in runs]
    judged = judge(sweep.values, pairs, split_times(list(recordings.values())))
    summary = comparison.summary(judged, f"{sweep.option}={judged['chosen']}", against)
    return {"option": sweep.option, "against": against, "level": comparison.LEVEL, "summary": summary, **judged}


def _rows(recordings: list[Recording]) -> int:
    return sum(len(recording.times) for recording in recordings)


def _series_names(recordings: Sequence[Recording], streams: Sequence[Recording]) -> dict[str, str]:
    """Each stream's name in its file, unless another file has a series of that name."""
    counts = Counter(each.name for each in recordings)
    pairs = zip(recordings, streams, strict=True)
    return {stream.name: stem_of(each.name) for each, stream in pairs if counts[each.name] == 1}


def _scenario_files(folder: Path, recordings: Sequence[Recording], streams: Sequence[Recording]) -> dict[str, Path]:
    """The path for each stream's scenarios, named after its file. A panel's ids are sanitized first."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    files = {}
    for recording, stream in zip(recordings, streams, strict=True):
        plain = recording.group is None and "/" not in recording.name
        files[stream.name] = folder / f"{recording.name if plain else stem_of(stream.name)}.npz"
    return files
