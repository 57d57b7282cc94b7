"""Sets up structlog: readable on a terminal, JSON elsewhere, and never a write key."""

import contextlib
import json
import logging
import os
import sys
from collections.abc import Callable
from typing import Any

import structlog

from crawler.config.model import LogSettings
from crawler.runtime.text import printable

_JOURNAL_PRIORITIES = {"debug": 7, "info": 6, "warning": 4, "error": 3, "critical": 2}
_secrets: set[str] = set()

on_warning: list[Callable[[dict[str, Any]], None]] = []
"""Callbacks that receive each warning and error, whatever the level, with any key blanked out."""


def conceal(secret: str) -> None:
    """Blank this text out of every line that is logged from now on, whatever put it there."""
    _secrets.add(secret)


def concealed(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, "<write key>")
    return text


def configure_logging(settings: LogSettings) -> None:
    readable = settings.format == "console" or (settings.format == "auto" and sys.stderr.isatty())
    renderer: Any = structlog.processors.JSONRenderer()
    if readable:
        # The default formatter of exceptions prints local variables.
        plain = structlog.dev.plain_traceback
        renderer = structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(),
            sort_keys=False,
            pad_event_to=18,
            repr_native_str=True,
            exception_formatter=plain,
        )
    to_journal = _stderr_is_the_journal()
    levels = logging.getLevelNamesMapping()
    level = levels[settings.level.upper()]

    def render(logger: Any, method: str, event: Any) -> str:
        severity = levels[event["level"].upper()]
        for callback in on_warning if severity >= logging.WARNING else ():
            callback(json.loads(concealed(json.dumps(event, default=str))))
        if severity < level:
            raise structlog.DropEvent
        if readable:
            event = {key: printable(x) if isinstance(x, str) and key != "exception" else x for key, x in event.items()}
        event = {key: event[key] for key in ("timestamp", "level", "event")} | event
        priority = f"<{_JOURNAL_PRIORITIES[event['level']]}>" if to_journal else ""
        return priority + concealed(renderer(logger, method, event))

    stamper = structlog.processors.TimeStamper("%H:%M:%S" if readable else "iso", utc=not readable)
    structlog.configure(
        processors=[structlog.processors.add_log_level, stamper, structlog.processors.format_exc_info, render],
        wrapper_class=structlog.make_filtering_bound_logger(min(level, logging.WARNING)),
        logger_factory=lambda: _Writer(sys.stderr),
    )
    logging.basicConfig(handlers=[_Forwarder()], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("apscheduler").setLevel(logging.ERROR)


class _Writer(structlog.WriteLogger):
    """A logger that drops a line if the disk is full or the pipe closed, rather than failing its caller."""

    def msg(self, message: str) -> None:
        with contextlib.suppress(OSError):
            super().msg(message)

    debug = info = warning = error = critical = exception = msg


class _Forwarder(logging.Handler):
    """A handler that sends what libraries log through the same renderer."""

    def emit(self, record: logging.LogRecord) -> None:
        level = logging.ERROR if record.levelno >= logging.ERROR else logging.WARNING
        fields = {"source": record.name, "message": record.getMessage(), "exc_info": record.exc_info}
        structlog.get_logger().log(level, "library_message", **fields)


def _stderr_is_the_journal() -> bool:
    if "JOURNAL_STREAM" not in os.environ:
        return False
    status = os.fstat(2)
    return os.environ["JOURNAL_STREAM"] == f"{status.st_dev}:{status.st_ino}"
