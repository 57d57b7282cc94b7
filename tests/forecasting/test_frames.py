"""`forecast_frame` on the tables that users of pandas have."""

import re

import numpy as np
import pandas as pd
import pytest

from crawler import Forecaster, InputError, forecast_frame
from crawler.forecasting import once
from tests.support import ROOT

MONTHS = pd.date_range("2019-01-01", periods=48, freq="MS", name="ds")
NEXT = pd.date_range("2023-01-01", periods=2, freq="MS")
NOISE = np.random.default_rng(0).standard_normal((48, 3))
WIDE = pd.DataFrame(NOISE + 20 * np.sin(np.arange(48) * np.pi / 6)[:, None] + [100, 200, 300], MONTHS, ["c", "a", "b"])
LONG = WIDE.melt(var_name="unique_id", value_name="y", ignore_index=False).reset_index()


def test_a_long_table_gets_the_forecasters_own_answer():
    result = forecast_frame(LONG, steps=2, levels=[0.9, 0.1])
    assert list(result) == ["unique_id", "ds", "median", "q0.1", "q0.9"]
    assert result["unique_id"].tolist() == list("ccaabb")
    assert result["ds"].tolist() == NEXT.tolist() * 3
    assert result["median"].tolist() == pytest.approx([100, 110, 200, 210, 300, 310], abs=3)
    forecaster = Forecaster(steps=2, name="a")
    forecaster.update(WIDE["a"])
    assert result["q0.9"][2:4].tolist() == [each.quantiles(0.9)[0] for each in forecaster.forecast()]


@pytest.mark.parametrize(
    "table",
    [
        WIDE,
        WIDE.reset_index(),
        WIDE.rename_axis(None),
        LONG.set_index("unique_id"),
        LONG.set_index(["unique_id", "ds"])["y"],
        LONG.sample(frac=1, random_state=0),
        LONG.astype({"ds": str, "y": "Float64", "unique_id": "category"}),
        WIDE.T.rename_axis("unique_id"),
    ],
)
def test_every_shape_gives_the_same_forecasts(table):
    found, expected = (forecast_frame(each, 2).astype({"unique_id": str}) for each in (table, LONG))
    assert list(found) == list(expected)
    assert sorted(found.to_numpy().tolist()) == sorted(expected.to_numpy().tolist())


def test_ids_keep_their_names_and_types():
    table = LONG.assign(unique_id=LONG["unique_id"].map({"a": 7, "b": 8, "c": 9}), shop="x").rename(
        columns={"ds": "at"}
    )
    result = forecast_frame(table, 1, id_column=["shop", "unique_id"])
    assert result.iloc[:, :3].to_numpy().tolist() == [["x", each, NEXT[0]] for each in (9, 7, 8)]
    assert (list(result)[:3], result["unique_id"].dtype) == (["shop", "unique_id", "at"], np.int64)
    assert forecast_frame(WIDE.set_axis([1, 2, 3], axis=1), 1)["unique_id"].tolist() == [1, 2, 3]
    result = forecast_frame(pd.concat({"close": WIDE}, axis=1), 1)
    assert (list(result)[:2], result["unique_id"][0]) == (["unique_id", "ds"], ("close", "c"))


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2019-01-31", periods=50, freq="ME", unit="s"),
        pd.period_range("2019-01", periods=50, freq="M"),
        pd.period_range("2010Q1", periods=50, freq="Q"),
        pd.date_range(end="2024-04-01 09:00", periods=50, freq="D", tz="Europe/Berlin", unit="ns"),
        pd.Index(range(1, 51)),
        pd.Index(range(1970, 2020)),
    ],
    ids=lambda times: str(times.dtype),
)
def test_times_go_on_as_they_came(times):
    result = forecast_frame(pd.DataFrame({"ds": times[:48], "y": NOISE[:, 0]}), 2)
    assert list(result)[:2] == ["ds", "median"]
    pd.testing.assert_series_equal(result["ds"], pd.Series(times[48:], name="ds"))


def test_what_is_left_out_is_a_warning():
    lone = pd.DataFrame({"unique_id": ["new"], "ds": MONTHS[-1:], "y": [1.0]})
    with pytest.warns(UserWarning, match="'price'|new") as caught:
        result = forecast_frame(pd.concat([LONG, lone]).assign(price=2.5), 1)
    assert (len(caught), result["unique_id"].tolist()) == (2, list("cab"))


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        ([1, 2], {}, "DataFrame"),
        (LONG[:0], {}, "no rows"),
        (LONG[["y"]], {}, "no times.*time_column"),
        (LONG.drop(columns="unique_id"), {}, "another value.*id_column"),
        (LONG, {"value_column": "sold"}, "`value_column` 'sold'"),
        (LONG, {"levels": [80]}, "from 0 to 1"),
        (LONG, {"jobs": 0}, "jobs"),
        (LONG, {"bounds": (0, 250)}, "bounds"),
    ],
)
def test_bad_input_is_named(table, options, words):
    with pytest.raises(InputError, match=words):
        forecast_frame(table, **options)


def test_workers_change_no_forecast_and_report_their_faults(monkeypatch):
    table = WIDE.assign(new=[np.nan] * 47 + [1])
    with pytest.warns(UserWarning, match="left out|new"):
        alone = forecast_frame(table, jobs=1)
    monkeypatch.setattr(once, "MIN_SERIES_FOR_PARALLEL", 1)
    with pytest.warns(UserWarning, match="left out|new") as caught:
        pd.testing.assert_frame_equal(forecast_frame(table, jobs=2), alone, check_exact=True)
    assert "new: One point" in str(caught[-1].message)


def test_the_manuals_example(capsys):
    exec(re.search(r"### forecast_frame\s+```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)[1], {})
    assert capsys.readouterr().out.split()[-5:-2] == ["north", "2024-12-01", "105.0"]
