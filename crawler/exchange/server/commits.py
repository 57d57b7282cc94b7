"""Lets every write that arrives within a moment share one transaction."""

import asyncio
from collections.abc import Callable

COMMIT_DELAY_SECONDS = 0.001


class GroupCommit:
    """A batcher of writes: all that arrive within COMMIT_DELAY_SECONDS share one transaction."""

    def __init__(self, save: Callable[[], bool]) -> None:
        """`save` writes all changes, and says whether it could."""
        self._save = save
        self._waiting: list[asyncio.Future[bool]] = []
        self.failing = False

    def saved(self) -> asyncio.Future[bool]:
        """A future that tells whether the changes made so far were committed."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_later(COMMIT_DELAY_SECONDS, self._commit)
        self._waiting.append(loop.create_future())
        return self._waiting[-1]

    def _commit(self) -> None:
        waiting, self._waiting, self.failing = self._waiting, [], True
        try:
            self.failing = not self._save()
        finally:
            for future in waiting:
                if not future.done():
                    future.set_result(not self.failing)
