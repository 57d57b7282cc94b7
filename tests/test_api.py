"""The public Python names."""

import asyncio
import json
import re

import numpy as np
import pytest

import crawler as package
import strategies
from crawler import Forecast, InputError, backtest, forecast
from tests.support import ROOT, crawler, stamps, write_csv


@pytest.fixture
def data(tmp_path):
    return write_csv(tmp_path / "noise.csv", np.random.default_rng(0).standard_normal(120))


def test_the_manual_lists_exactly_the_public_names():
    page = (ROOT / "docs/api.md").read_text()
    for module in (package, strategies):
        section = page.split(f"## `{module.__name__}`\n")[1].split("\n#")[0]
        first_cells = "".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
        assert set(re.findall(r"`(\w+)[`(]", first_cells)) == set(module.__all__)
        assert all(hasattr(module, name) for name in module.__all__)
    assert isinstance(forecast([1, 2, 3])[0], Forecast)


def test_a_backtest_agrees_with_the_command(data):
    result, printed = backtest(data), json.loads(crawler("backtest", data, "--json").stdout)
    assert result.balances == printed["balances"]
    assert result.winnings == pytest.approx(printed["balances"]["crawler"])
    assert result.winnings != 0
    assert result.details.keys() == printed.keys()
    assert [(each.delay, each.crps) for each in result.horizons] == [
        (x["delay"], x["crps"]) for x in printed["horizons"]
    ]


def test_a_backtest_takes_a_configuration_and_runs_inside_an_event_loop(data, tmp_path):
    (tmp_path / "c.yaml").write_text("exchange: {delays: [70]}\nstrategies: [{use: [kde]}]")

    async def notebook_cell():
        return backtest([str(data)], str(tmp_path / "c.yaml"))

    (horizon,) = asyncio.run(notebook_cell()).horizons
    assert (horizon.stream, horizon.delay, horizon.weights) == ("noise.json", 70, {"kde": pytest.approx(1)})


@pytest.mark.parametrize(("paths", "words"), [([], "at least one"), ("missing.csv", "missing.csv")])
def test_a_backtest_names_bad_input(paths, words):
    with pytest.raises(InputError, match=words):
        backtest(paths)


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_where_a_time_repeats_the_last_value_is_kept_as_in_a_file(tmp_path, order):
    values = np.random.default_rng(0).standard_normal(60).cumsum()
    times, corrected = np.append(stamps(60), stamps(60)[-1])[::order], np.append(values, 40.0)[::order]
    rows = "".join(f"{time:.0f},{value!r}\n" for time, value in zip(times, corrected.tolist(), strict=True))
    (tmp_path / "series.csv").write_text("time,value\n" + rows)
    from_file = json.loads(crawler("forecast", tmp_path / "series.csv", "--json").stdout)["horizons"][0]["scenarios"]
    expected = forecast(np.append(values[:-1], 40.0), stamps(60))[0].scenarios().tolist()
    assert forecast(corrected, times)[0].scenarios().tolist() == expected == from_file


def test_a_backtest_gives_a_verdict(data):
    result = backtest(data, against="default", steps=2)
    assert (result.verdict, len(result.details["targets"]), result.horizons) == ("identical", 2, [])
