"""Makes a command's worker processes end with it."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator

CHECK_SECONDS = 0.5


class _Terminated(KeyboardInterrupt):
    """SIGTERM as an exception, which unwinds as Ctrl-C does: no guard around a plugin catches it."""


def end_with(parent: int) -> None:
    """A worker's initializer: it exits when its parent has gone, even by SIGKILL."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(CHECK_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextlib.contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """A block in which SIGTERM lets pools close their workers, and then ends the process with code 143."""

    def terminate(*_: object) -> None:
        raise _Terminated

    previous = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    except _Terminated:
        raise SystemExit(128 + signal.SIGTERM) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
