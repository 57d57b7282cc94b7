"""Loads the compiled kernels before the work starts, compiling them if this is the first time.

Run as a program, it compiles parts of them into the cache, for another process to load.
"""

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from crawler.forecasting.anomalies import Criteria
from crawler.forecasting.ensemblers import combine
from crawler.forecasting.pending import claim_slot, live_slot, new_spans
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.settings import Assignment, assignment_for, default_assignments
from crawler.game.placement import place
from crawler.game.rules import Terms
from crawler.game.scenario_scores import score_scenarios
from crawler.runtime.children import end_with
from strategies import Distribution, Series, Strategy
from strategies.distribution import pack
from strategies.knots import is_valid
from strategies.neural import CrossStreamNetwork
from strategies.series import MAX_RECENT_POINTS

GAP = 60.0
NETWORK, REST, DETECTOR = "network", "rest", "detector"
"""The parts of the work. The neural strategy's kernels take about as long as all the others."""


class _NotCached(BaseException):
    """The end of a first try at loading. It is no Exception, which a member would take for its strategy's failure."""


def warm_up(
    terms: Terms, on_compile: Callable[[], None], watches: bool = False, assignments: Sequence[Assignment] = ()
) -> None:
    """Call every kernel that play with these settings can reach, outside workers, so that none compiles later.

    `on_compile` is called once if there is compiling to do, which takes some seconds. That is left to other
    processes where it can be, since the compiler would double this one's memory for as long as it runs.
    """

    def load() -> None:
        _load_network()
        _load_rest(terms, watches)
        for assignment in assignments:
            _load_assignment(assignment)

    def give_up(can_share: bool) -> None:
        on_compile()
        if can_share:
            raise _NotCached

    try:
        with _at_first_compilation(give_up):
            load()
    except _NotCached:
        rest = [terms.rules, REST, *([DETECTOR] if watches else [])]
        shares = [[terms.rules, NETWORK], rest] if _has_spare_core() else [[*rest, NETWORK]]
        with contextlib.ExitStack() as stack:
            for process in [stack.enter_context(_compiling(*share)) for share in shares]:
                process.wait()
        load()


@contextlib.contextmanager
def reporting_compilation(on_compile: Callable[[], None]) -> Iterator[None]:
    """A block in which `on_compile` is called once, as the first kernel starts to compile.

    A spare core then compiles the kernels that are needed after the neural strategy's.
    """

    def share(can_share: bool) -> None:
        on_compile()
        if can_share and _has_spare_core():
            process = stack.enter_context(_compiling("nearest", REST))
            os.setpriority(os.PRIO_PROCESS, process.pid, 19)  # on a busy machine it must not hold this one up

    with contextlib.ExitStack() as stack, _at_first_compilation(share):
        yield


def _at_first_compilation(callback: Callable[[bool], None]) -> contextlib.AbstractContextManager[Any]:
    """A block in which the callback is called at most once, and told whether there is a cache to share code by."""
    from numba.core import event

    class FirstCompilation(event.Listener):
        seen = False

        def on_start(self, event: Any) -> None:
            if not self.seen:
                self.seen = True
                callback(event.data["dispatcher"].stats.cache_path is not None)

        def on_end(self, event: Any) -> None:
            pass

    return event.install_listener("numba:compile", FirstCompilation())


def _has_spare_core() -> bool:
    return (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1) > 1


@contextlib.contextmanager
def _compiling(rules: str, *parts: str) -> Iterator[subprocess.Popen[bytes]]:
    """A process that compiles these parts, until the block ends. What it fails at is compiled, or reported, here."""
    command = [sys.executable, "-P", "-m", __name__, rules, *parts]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=environment, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            yield process
        finally:
            process.kill()


def _load_network() -> None:
    _ask(CrossStreamNetwork)


def _load_rest(terms: Terms, watches: bool) -> None:
    """Forecast a stream whose values repeat, and that is long enough to have a memory, by the other strategies."""
    others = Assignment(use=tuple(each for each in assignment_for("", ()).use if each.found is not CrossStreamNetwork))
    pipeline = Pipeline("warm_up.json", others, [1], 0, lambda *fault: None, criteria=Criteria() if watches else None)
    rows = np.arange(MAX_RECENT_POINTS + 1.0)
    for part in np.split(rows, [2]):
        pipeline.observe(GAP * part, part**2 % 7)
    forecast = pipeline.forecast()[0]
    for member in others.use:
        _ask(member.found)
    place(forecast, terms)
    score_scenarios(forecast.scenarios(terms.scenarios), 0.0, 0.0)
    live_slot(spans := new_spans(1)[0], 0.0)
    claim_slot(spans, 0.0, 1, True)
    distribution = Distribution.mixture([forecast.distribution], [1.0])
    distribution.cdf(distribution.median)
    is_valid(distribution.values, distribution.levels)
    for assignment in default_assignments():
        _load_assignment(assignment)


def _ask(kind: type[Strategy]) -> None:
    """Ask a strategy about a short and a long series, near and far, as a pipeline does only if it has earned a say."""
    for count in (6, 300):
        rows, strategy = np.arange(float(count)), kind()
        series = Series("warm_up.json", GAP * rows, rows**2 % 7, count)
        strategy.learn(series, count)
        strategy.forecast(series, [1, 1000])


def _load_assignment(assignment: Assignment) -> None:
    for member in assignment.use:
        if not (member.is_plugin or member.traits.isolated):
            member.found.load_kernels()
    if assignment.ensemble == "geometric":
        combine(assignment, pack([Distribution.normal(-1.0, 1.0)] * len(assignment.use)))
    if assignment.confidence:
        from strategies.lstm import Lstm

        Lstm.load_kernels()  # the scores are made of the same parts


def _main(rules: Any, *parts: str) -> None:
    end_with(os.getppid())
    if NETWORK in parts:
        _load_network()
    if REST in parts:
        _load_rest(Terms(rules), DETECTOR in parts)


if __name__ == "__main__":
    _main(*sys.argv[1:])
