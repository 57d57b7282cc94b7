import io
import json
import logging
import os

import pytest
import structlog

from crawler.config.model import LogSettings
from crawler.service.logs import conceal, configure_logging


@pytest.fixture(autouse=True)
def restored():
    yield
    structlog.reset_defaults()
    logging.getLogger().handlers.clear()


@pytest.mark.parametrize("style", ["json", "console"])
def test_a_key_is_blanked_wherever_it_comes_from(style, capsys):
    configure_logging(LogSettings(format=style))
    conceal("0123abcd-secret")
    try:
        raise OSError("GET /balance/0123abcd-secret")
    except OSError:
        structlog.get_logger().exception("failed", urls=["/active/0123abcd-secret"])
    logging.getLogger("library").warning("0123abcd-secret")
    logged = capsys.readouterr().err
    assert "0123abcd" not in logged
    assert logged.count("<write key>") >= 3


def test_off_a_terminal_each_line_is_json(capsys):
    configure_logging(LogSettings())
    structlog.get_logger().info("rewards", best="a\nb")
    assert json.loads(capsys.readouterr().err)["best"] == "a\nb"


def test_on_a_terminal_untrusted_words_stay_on_their_line(capsys):
    configure_logging(LogSettings(format="console"))
    structlog.get_logger().warning("submission_refused", reason="no\n\x1b[2J", examples=["\x1b[2J"])
    logged = capsys.readouterr().err
    assert (logged.count("\n"), logged.count("\x1b")) == (1, 0)


def test_levels_reach_the_journal_as_priorities(capfd, monkeypatch):
    stream = os.fstat(2)
    monkeypatch.setenv("JOURNAL_STREAM", f"{stream.st_dev}:{stream.st_ino}")
    configure_logging(LogSettings())
    for level in ("info", "warning", "error"):
        getattr(structlog.get_logger(), level)("event")
    assert [line[:4] for line in capfd.readouterr().err.splitlines()] == ["<6>{", "<4>{", "<3>{"]


def test_callbacks_receive_warnings_that_are_not_shown_and_never_a_key(capsys, monkeypatch):
    heard = []
    monkeypatch.setattr("crawler.service.logs.on_warning", [heard.append])
    configure_logging(LogSettings(level="error"))
    conceal("0123abcd-secret")
    structlog.get_logger().warning("request_failed", reason="/balance/0123abcd-secret")
    assert (capsys.readouterr().err, heard[0]["reason"]) == ("", "/balance/<write key>")


def test_a_full_disk_costs_only_the_line(monkeypatch):
    with io.TextIOWrapper(io.FileIO("/dev/full", "w"), write_through=True) as full:
        with pytest.raises(OSError, match="No space"):
            full.write("line")
        monkeypatch.setattr("sys.stderr", full)
        configure_logging(LogSettings())
        structlog.get_logger().warning("save_failed")
