"""Runs the checks on a plugin in a worker, under the limits that it would have in the daemon."""

import asyncio
import contextlib
from collections.abc import Iterator

from crawler.forecasting.sandbox import BlockingWorkers, Sandbox, Unavailable
from crawler.forecasting.settings import MemberSettings, StepSettings
from strategies.check import CRASH, Finding, checks_for, run_check

BATCHES_IN_A_CHECK = 20


def findings(settings: MemberSettings | StepSettings) -> Iterator[Finding]:
    """The result of each check. They stop after invalid output or a killed worker, which the rest would repeat."""
    reasons: list[object] = []
    sandbox = Sandbox(settings, BlockingWorkers, lambda: 0.0, lambda event, subject, reason: reasons.append(reason))
    with contextlib.closing(sandbox):
        for index, name in enumerate(checks_for(settings.found)):
            try:
                finding = asyncio.run(sandbox.run(_check, settings, name, seconds=BATCHES_IN_A_CHECK * sandbox.seconds))
            except Unavailable:
                reason = str(reasons[0]).removeprefix(f"{settings.name}: ")
                yield Finding(CRASH, False, f"{reason}, in the check of {name}")
                return
            yield finding
            if index == 0 and not finding.passed:
                return


def _check(settings: MemberSettings | StepSettings, name: str) -> Finding:
    return run_check(settings.found, settings.options, name)
