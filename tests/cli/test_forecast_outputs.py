"""What `crawler forecast` prints, writes and draws."""

import io
import json
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from crawler import Forecaster, InputError, forecast
from crawler.cli import main
from tests.support import START, stamps, write_csv

CASES = Path(__file__).parents[1] / "cases"
NOISE = np.random.default_rng(0).standard_normal(600)
SEASON = 100 + 30 * np.sin(np.arange(60) * np.pi / 6)
MONTHS = pd.Series(SEASON + NOISE[:60], pd.date_range("2019-01-01", periods=60, freq="MS"))
RAMP = 30 + 0.1 * np.arange(300) + 0.05 * NOISE[:300]


def run(*arguments, code=0):
    done = CliRunner().invoke(main, ["forecast", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


@pytest.fixture
def sales(tmp_path):
    MONTHS.rename_axis("month").rename("sold").to_csv(tmp_path / "sales.csv")
    return tmp_path / "sales.csv"


def test_the_default_is_the_next_twelve_points_with_their_dates(sales):
    dates = [f"2024-{month:02}-01" for month in range(1, 13)]
    rows = [line.split() for line in run(sales).stdout.splitlines()[2:] if line]
    assert [(row[0], row[2]) for row in rows] == [("sales", date) for date in dates]
    assert [float(row[6]) for row in rows] == pytest.approx(SEASON[:12], abs=3)
    assert [str(each.time.date()) for each in forecast(MONTHS)] == dates


def test_out_holds_the_chosen_levels_in_full(sales, tmp_path):
    run(sales, "--steps", 3, "--levels", "0.9,0.1", "--out", tmp_path / "next.csv")
    table = pd.read_csv(tmp_path / "next.csv", dtype={"q0.9": str})
    assert list(table) == ["series", "time", "step", "median", "q0.1", "q0.9"]
    printed = json.loads(run(sales, "--steps", 3, "--levels", "0.123", "--json").stdout)["horizons"]
    assert list(map(float, table["q0.9"])) == [each["quantiles"]["0.9"] for each in printed]
    assert all(low < each["quantiles"]["0.123"] for low, each in zip(table["q0.1"], printed, strict=True))


def test_names_stay_text_in_csv_and_in_pictures(tmp_path):
    pd.DataFrame({"=1+1": MONTHS, "$a_b$ <i>": MONTHS}).to_csv(tmp_path / "wide.csv")
    done = run(tmp_path / "wide.csv", "--out", "-", "--plot", tmp_path / "a.svg", "--levels", "0.1,0.9")
    assert set(pd.read_csv(io.StringIO(done.stdout))["series"]) == {"'=1+1", "$a_b$ <i>"}
    texts = {each.text for each in ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}text")}
    assert {"=1+1", "$a_b$ <i>", "10% to 90%", "2024"} <= texts


@pytest.mark.parametrize(("offset", "scale"), [(1e12, 1), (0, 1e-9), (1, 1e-7), (0, 1e30), (-5e4, 100)])
def test_numbers_have_enough_digits_to_differ(tmp_path, offset, scale):
    path = write_csv(tmp_path / "a.csv", offset + scale * NOISE[:100])
    shown = np.array(run(path, "--steps", 1).stdout.split()[-5:], float)
    assert (np.diff(shown) > 0).all()
    exact = json.loads(run(path, "--steps", 1, "--json").stdout)["horizons"][0]["quantiles"]
    levels = ("0.05", "0.25", "0.5", "0.75", "0.95")
    assert shown == pytest.approx([exact[level] for level in levels], abs=scale / 100, rel=0)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--out", "sales.csv"], "overwrite"),
        (["--out", "a.xlsx"], ".csv"),
        (["--plot", "a.csv"], ".png"),
        (["--levels", "80,95"], "0.1 and 0.9"),
        (["--until", "nan"], "finite"),
        (["--side", "above"], "--until"),
    ],
)
def test_bad_options_are_named_and_nothing_is_written(sales, monkeypatch, options, words):
    monkeypatch.chdir(sales.parent)
    before = sales.read_text()
    assert words in run(sales, *options, code=2).stderr
    assert [path.read_text() for path in sales.parent.iterdir()] == [before]


def test_what_is_left_out_is_mentioned():
    assert "-999" in run(CASES / "files/sentinel.csv", "--json").stderr
    assert "'Currency'" in run(CASES / "files/interval_times.csv").stderr


@pytest.mark.parametrize(("sign", "side"), [(1, "above"), (-1, "below")])
def test_until_gives_the_time_at_which_a_ramp_reaches_the_limit(tmp_path, sign, side):
    path = write_csv(tmp_path / "disk.csv", sign * RAMP)
    found = json.loads(run(path, "--until", sign * 70, "--json").stdout)["until"]
    times = [datetime.fromisoformat(found[name]).timestamp() for name in ("earliest", "likely", "latest")]
    assert found["side"] == side
    assert times[0] < START + 400 * 60 < times[2]
    assert times[1] == pytest.approx(START + 400 * 60, abs=600)
    forecaster = Forecaster()
    forecaster.update(sign * RAMP, stamps(300))
    assert [each.timestamp() for each in forecaster.until(sign * 70)[:3]] == pytest.approx(times, abs=1, rel=0)


def test_until_says_when_a_limit_is_reached_already_or_out_of_reach(tmp_path):
    path = write_csv(tmp_path / "disk.csv", RAMP)
    assert run(path, "--until", 50, "--side", "above").stdout.count("already") == 3
    assert run(path, "--until", 110, "--bounds", "0,100").stdout.count("not by") == 3
    table = pd.read_csv(io.StringIO(run(path, "--until", 70, "--out", "-", "--plot", tmp_path / "a.svg").stdout))
    assert table["earliest"][0] < table["likely"][0] < table["latest"][0]
    assert "likely crossing" in (tmp_path / "a.svg").read_text()
    with pytest.raises(InputError, match="no value"):
        Forecaster().until(1)
