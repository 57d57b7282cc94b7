import json
import logging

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
