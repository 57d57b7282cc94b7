"""A feed from what a program prints."""

import asyncio
import contextlib
import os
import signal
from asyncio.subprocess import DEVNULL, PIPE

from crawler.exchange.feeds.feed import MAX_READING_BYTES, ConfiguredFeed, FeedError
from crawler.exchange.feeds.settings import FeedSettings

MAX_RUNNING = 64
HIDDEN_VARIABLES = ("CREDENTIALS_DIRECTORY", "NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")


class CommandFeed(ConfiguredFeed):
    """A feed that runs a program for each reading, and kills its process group if it overruns."""

    def __init__(self, settings: FeedSettings, running: asyncio.Semaphore) -> None:
        super().__init__(settings)
        self.slots = [running]

    async def read(self) -> dict[str, float]:
        output = await self._run()
        return self.reading_from_json(output) if self.settings.path else self.reading(output)

    async def _run(self) -> bytes:
        try:
            process = await asyncio.create_subprocess_exec(
                *self.settings.command or (),
                stdin=DEVNULL,
                stdout=PIPE,
                stderr=DEVNULL,
                cwd=self.settings.folder,
                env={name: value for name, value in os.environ.items() if name not in HIDDEN_VARIABLES},
                start_new_session=True,
            )
        except OSError as error:
            raise FeedError(f"the command cannot be started: {error.strerror}") from None
        assert process.stdout is not None
        try:
            try:
                await process.stdout.readexactly(MAX_READING_BYTES + 1)
            except asyncio.IncompleteReadError as ended:
                if status := await process.wait():
                    raise FeedError(f"the command failed with status {status}") from None
                return ended.partial
            raise FeedError(f"the command printed more than {MAX_READING_BYTES:,} bytes")
        finally:
            if process.returncode is None or not process.stdout.at_eof():
                with contextlib.suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(process.communicate(), 1.0)
