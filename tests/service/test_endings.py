"""Commands that are stopped from outside, or run out of memory."""

import asyncio
import signal
import time

import numpy as np
import psutil
import pytest
from click.testing import CliRunner
from structlog.testing import capture_logs

from crawler.cli import main
from crawler.runtime.jobs import Job
from tests.exchange.support import process
from tests.support import write_csv


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def is_alive(child):
    try:
        return child.is_running() and child.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("victim", "number", "code"),
    [("command", signal.SIGTERM, 143), ("command", signal.SIGKILL, -9), ("worker", signal.SIGKILL, 1)],
)
def test_a_parallel_backtest_leaves_no_workers(tmp_path, victim, number, code):
    files = [write_csv(tmp_path / f"{name}.csv", np.random.default_rng(0).normal(size=60_000)) for name in "ab"]
    with process("backtest", *files, "--jobs", 2) as command:
        parent = psutil.Process(command.pid)

        def workers():
            return [each for each in parent.children() if "LokyProcess" in " ".join(each.cmdline())]

        until(lambda: len(workers()) == 2 and all(each.cpu_times().user > 0.3 for each in workers()))
        children = parent.children(recursive=True)
        try:
            (command if victim == "command" else workers()[0]).send_signal(number)
            assert command.wait() == code
            time.sleep(0.1)
            # Left alone, a worker would play for much longer.
            until(lambda: not any(is_alive(each) and each.cpu_times().user < 15 for each in children))
            assert not list(filter(is_alive, children))
        finally:
            for each in filter(is_alive, children):
                each.kill()
        said = command.stderr.read()
    assert "Traceback" not in said
    assert ("want of memory" in said) == (victim == "worker")


def exhaust(*arguments, **options):
    return np.empty(2**58, np.uint8)


def test_a_command_that_runs_out_of_memory_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("crawler.cli.backtest.read_recordings", exhaust)
    done = CliRunner().invoke(main, ["backtest", str(tmp_path)], catch_exceptions=False)
    assert (done.exit_code, done.stderr.startswith("Error: Out of memory.")) == (1, True)


def test_a_job_that_runs_out_of_memory_says_so():
    with capture_logs() as logs:
        asyncio.run(Job("job", exhaust, 1).attempt())
    assert logs == [{"event": "job_failed", "job": "job", "reason": "it ran out of memory", "log_level": "error"}]
