"""Runs slow or untrusted work away from the loop."""

import asyncio
import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

Result = TypeVar("Result")

TASKS_PER_PROCESS = 5000


class Workers(Protocol):
    """An executor for functions that must not block the loop."""

    async def run(self, seconds: float, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call a module-level function on copies of the arguments. Raises TimeoutError after `seconds`."""

    def close(self) -> None: ...


class ProcessWorkers:
    """One process at low priority, started when first needed and killed when a task overruns."""

    def __init__(self, niceness: int = 10) -> None:
        self._niceness = niceness
        self._pool: Any = None

    async def run(self, seconds: float, function: Callable[..., Result], *arguments: Any) -> Result:
        if self._pool is None:
            from pebble import ProcessPool

            context: Any = multiprocessing.get_context("spawn")
            self._pool = ProcessPool(1, TASKS_PER_PROCESS, _initialize_worker, [self._niceness], context)
        # Pickled now: the pool's own thread would read the arguments while the loop changes them.
        task = pickle.dumps((function, arguments))
        return await asyncio.wrap_future(self._pool.schedule(_call_pickled, [task], timeout=seconds))

    def close(self) -> None:
        if self._pool is not None:
            self._pool.stop()
            self._pool.join()
            self._pool = None


class InlineWorkers:
    """An executor for a virtual clock, or for quick work: it works at once, and answers a fixed time later."""

    def __init__(self, lands_after: float = 0.5) -> None:
        self._lands_after = lands_after

    async def run(self, seconds: float, function: Callable[..., Result], *arguments: Any) -> Result:
        result = _call_pickled(pickle.dumps((function, arguments)))
        await asyncio.sleep(self._lands_after)
        return result

    def close(self) -> None:
        pass


def _call_pickled(task: bytes) -> Any:
    function, arguments = pickle.loads(task)
    return function(*arguments)


def _initialize_worker(niceness: int) -> None:
    os.nice(niceness)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
