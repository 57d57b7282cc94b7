import csv
import io
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from crawler.cli import main
from crawler.game.names import Horizon


@pytest.fixture
def ask(played):
    def output(*arguments, code=0):
        result = CliRunner().invoke(main, [arguments[0], "--state-dir", str(played.folder), *arguments[1:]], color=True)
        assert result.exit_code == code, result.output
        return result.output

    return output


def test_the_totals_and_the_best_horizon_are_the_exchanges(played, ask):
    status, earnings = json.loads(ask("status", "--json")), played.player.earnings
    assert status["balance"] == played.player.balance
    assert status["settlements"] == sum(each.settlements for each in earnings.values()) > 0
    best = status["best"][0]
    assert (best["stream"], best["delay"]) == max(earnings, key=lambda horizon: earnings[horizon].total)
    assert (status["streams"], status["running"]) == (2, False)
    assert sum(row["weight"] for row in status["strategies"]) == pytest.approx(1)


def test_a_stream_is_explained(played, ask):
    assert "ignored, because streams.exclude matches it" in ask("status", "excluded")
    refused = ask("status", "refused.json")
    assert "out: refused: =HYPERLINK" in refused
    assert "submission_refused" in refused
    wave = json.loads(ask("status", "--json", "--", "-wave"))
    assert wave["horizons"][0]["skill"] == played.player.earnings[Horizon("-wave.json", 70)].total
    assert not wave["faults"]
    assert "_<i>$k$" in ask("status", "--", "-wave")
    assert "Did you mean 'refused'" in ask("status", "refsued", code=2)


def test_untrusted_words_cannot_steer_the_terminal(ask):
    shown = ask("status")
    assert "\x1b[2J" not in shown
    assert shown.count(r"\x1b[2J[bold]") == 3  # as an ignored name, a reason for leaving and a fault


def test_watching_repeats_until_interrupted(ask, monkeypatch):
    naps = []

    def nap(seconds):
        naps.append(seconds)
        if len(naps) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr("time.sleep", nap)
    assert ask("status", "--watch").count("Leaderboard") == 3


def test_the_export_adds_up_and_holds_no_formula(played, ask):
    text = ask("export")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert sum(float(row["total"]) for row in rows) == pytest.approx(played.player.balance)
    assert rows[0]["stream"] == "'-wave.json"
    assert not {"\x1b", ";"} & set(text)
    balances = list(csv.DictReader(io.StringIO(ask("export", "balances"))))
    assert float(balances[-1]["balance"]) == played.player.balance
    assert balances[0]["time"].startswith("2023-11-14T22:")


def test_a_report_does_not_overwrite_data(tmp_path):
    (data := tmp_path / "a.csv").write_text("mine")
    result = CliRunner().invoke(main, ["backtest", "--report", str(data), "b.csv"])
    assert (result.exit_code, data.read_text()) == (2, "mine")
    assert "must end in .html" in result.output


@pytest.mark.parametrize("arguments", [["--help"], ["status", "--state-dir", "."], ["export", "--state-dir", "."]])
def test_quick_commands_load_nothing_heavy(played, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "crawler", *arguments]
    imports = subprocess.run(command, cwd=played.folder, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "numba", "pydantic", "aiohttp", "matplotlib"}
