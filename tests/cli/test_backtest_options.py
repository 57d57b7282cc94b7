"""Verdicts, crashes, steps and panels' columns, through the command line in this process."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.signal import lfilter

from crawler.cli import main
from tests.support import START, write_csv

PLUGIN = """
from strategies import *

class Mine(PointStrategy):
    class Options(StrategyOptions):
        share: float = 1.0
        fails_at: int = 0

    def predict(self, series, step):
        if series.count == self.options.fails_at:
            raise ZeroDivisionError
        return self.options.share * series.values[-1]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(PLUGIN)
    for name, options in {"mine": "{}", "zero": "{share: 0}", "broken": "{fails_at: 30}"}.items():
        member = f"{{strategy: mine.py, isolate: false, options: {options}}}"
        (tmp_path / f"{name}.yaml").write_text(f"strategies: [{{use: [{member}]}}]\nexchange: {{delays: [70]}}")
    write_csv(
        tmp_path / "wave.csv",
        lfilter([1], [1, -0.9], np.random.default_rng(0).standard_normal(200)) + 5 * np.sin(np.arange(200) / 5),
    )
    return tmp_path


def run(line, code=0):
    done = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


def result(line, code=0):
    return json.loads(run(f"backtest {line} --json", code).stdout)


def test_against_gives_the_difference_between_two_backtests(folder):
    both, other = result("wave.csv --config mine.yaml --against zero.yaml"), result("wave.csv --config zero.yaml")
    compared, (ours,), (theirs,) = both["comparison"], both["horizons"], other["horizons"]
    assert compared["verdict"] == "better"
    assert compared["crps"]["difference"] == pytest.approx(ours["crps"] / theirs["crps"] - 1)
    assert compared["winnings"]["difference"] == pytest.approx(ours["winnings"] - theirs["winnings"])
    shown = run("backtest wave.csv --config zero.yaml --against mine.yaml --report r.html").stdout
    assert all("zero.yaml is worse than mine.yaml." in text for text in (shown, (folder / "r.html").read_text()))


def test_a_configuration_against_itself_shows_no_difference():
    compared = result("wave.csv --against default --delays 70")["comparison"]
    assert (compared["verdict"], compared["crps"]["difference"], compared["winnings"]["difference"]) == (
        "identical",
        0,
        0,
    )


def test_a_sweep_finds_the_right_value():
    swept = result("wave.csv --config zero.yaml --sweep share=-1,1,0 --steps 1")["sweep"]
    assert (swept["chosen"], swept["verdict"], swept["scored"]) == (1, "better", 100)
    assert swept["values"][2]["later"]["crps"]["difference"] == 0


def test_a_crash_comes_first_and_fails_the_command():
    done = run("backtest wave.csv --config broken.yaml", code=1)
    assert "crashed" in done.stdout.splitlines()[0]
    assert "ZeroDivisionError" in done.stderr
    found = result("wave.csv --config mine.yaml --against broken.yaml", code=1)
    assert (found["crashes"][0]["in"], found["comparison"]["verdict"]) == ("broken.yaml", "crashed")
    swept = result("wave.csv --config zero.yaml --sweep fails_at=30,0", code=1)["sweep"]
    assert swept["chosen"] == 0


def test_steps_and_horizons_are_scored_by_date_and_named_in_months(folder):
    months = pd.Series(np.arange(60.0) ** 2, pd.date_range("2001-01-01", periods=60, freq="MS"), name="value")
    months.drop(months.index[40]).to_csv("sales.csv", index_label="month")
    found = result("sales.csv --config mine.yaml --steps 3 --horizons 3mo")
    assert not found["horizons"]
    assert [row["label"] for row in found["targets"]] == ["3 months (horizon)", "1 month", "2 months", "3 months"]
    by_horizon, *_, by_step = (row["streams"][0] for row in found["targets"])
    errors = months.where(months.index != months.index[40]).diff(3).dropna()
    assert (by_step["scored"], by_step["naive_error"]) == (len(errors), pytest.approx(errors.mean()))
    assert by_horizon["crps"] == pytest.approx(by_step["crps"], rel=0.05)
    run("report sales.csv --config mine.yaml --steps 3")
    for text in ((folder / "report.html").read_text(), run("backtest sales.csv").stdout):
        assert "1 month" in text
        assert "sales.json" not in text
        assert "3,555" not in text


def test_a_step_scores_as_the_delay_that_meets_the_same_point():
    found = result("wave.csv --steps 2 --delays 70 --config mine.yaml")
    assert found["targets"][1]["streams"][0]["crps"] == pytest.approx(found["horizons"][0]["crps"], rel=0.02)


def test_steps_count_rows_where_arrivals_are_irregular():
    rng = np.random.default_rng(0)
    times = 1.7e9 + rng.exponential(60, 150).cumsum()
    pd.DataFrame({"time": times, "value": np.arange(150)}).to_csv("events.csv", index=False)
    third = result("events.csv --config mine.yaml --steps 3")["targets"][2]
    assert (third["label"], third["streams"][0]["naive_error"]) == ("3 steps", 3)


def test_a_panels_own_column_is_neutralised(folder):
    rng = np.random.default_rng(0)
    size = rng.standard_normal(24)
    rows = [
        (f"s{at}", 1.4e9 + 604_800 * week, np.digitize(0.5 * own + rng.normal(), [-1.5, -0.6, 0.6, 1.5]) / 4, own)
        for at, own in enumerate(size)
        for week in range(30)
    ]
    pd.DataFrame(rows, columns=["series", "time", "value", "size"]).to_csv("panel.csv", index=False)
    text = "strategies: [{use: [mean], post: [{step: neutralize, options: {columns: size, proportion: 1}}]}]"
    (folder / "c.yaml").write_text(text)
    (folder / "plain.yaml").write_text("strategies: [{use: [mean]}]")
    found = result("panel.csv --config c.yaml --against plain.yaml --delays 70 --scenarios-out out")
    (panel,), (change,) = found["panels"], found["comparison"]["corr"]
    scores = panel["delays"][0]["numerai"]
    assert (panel["features"], scores["raw"]["feature_exposure"] > 0.6) == (["size"], True)
    assert scores["submitted"]["feature_exposure"] < 0.02
    assert change["difference"] == pytest.approx(scores["submitted"]["corr"] - scores["raw"]["corr"])
    assert set(np.load("out/s0.npz")["scenarios"][3:].ravel()) <= {0, 0.25, 0.5, 0.75, 1}
    (folder / "c.yaml").write_text(text.replace("size", "sector"))
    assert "no feature column matches 'sector'; it has size" in run("backtest panel.csv --config c.yaml", 2).stderr


def test_a_planted_incident_gives_one_alert(folder):
    values = np.random.default_rng(0).normal(30, 2, 900)
    values[700:730] += 40
    data = write_csv(folder / "cpu.csv", values).read_text()
    (alert,) = result("cpu.csv --delays 70 --rivals none --alerts-out out/alerts.csv")["alerts"]
    ((name, start, end),) = pd.read_csv("out/alerts.csv").itertuples(index=False)
    assert (name, start, end, alert["kind"]) == ("cpu", alert["started"], alert["ended"], "high")
    assert 700 <= (start - START) / 60 <= 705 < 730 <= (end - START) / 60 <= 800
    assert "would be overwritten" in run("backtest --alerts-out cpu.csv wave.csv", 2).stderr
    assert "Cannot write" in run("backtest wave.csv --alerts-out cpu.csv/a.csv", 2).stderr
    assert (folder / "cpu.csv").read_text() == data
    assert "0 alerts" in run("backtest wave.csv --config mine.yaml --alerts-out out/alerts.csv").stdout
