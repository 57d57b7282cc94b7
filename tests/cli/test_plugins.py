import json
import os
import re

import numpy as np
import pytest

from crawler.config import load_config
from crawler.errors import InputError
from crawler.forecasting import registry
from tests.support import ROOT, crawler, write_csv

DRIFT = ROOT / "config/plugins/drift.py"


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL)


def test_the_documented_example_checks_forecasts_and_backtests(tmp_path):
    assert examples("python")[0] == DRIFT.read_text()
    (tmp_path / "drift.py").write_text(examples("python")[0])
    (tmp_path / "mine.yaml").write_text(examples("yaml")[0])
    values = np.arange(200) + 0.1 * np.random.default_rng(0).standard_normal(200)
    write_csv(tmp_path / "a.csv", values)
    assert crawler("check", "mine.yaml", cwd=tmp_path).stdout.count("  ok ") == 5
    # On a straight line kde knows the slope as well as drift does. Drift adds something where the slope changes.
    write_csv(tmp_path / "b.csv", np.random.default_rng(0).standard_normal(200).cumsum().cumsum())
    mixed = json.loads(crawler("backtest", "b.csv", "--config", "mine.yaml", "--json", cwd=tmp_path).stdout)
    assert mixed["delays"][0]["weights"]["drift"] > 0.5
    assert not mixed["faults"]
    (tmp_path / "alone.yaml").write_text("strategies: [{use: [drift.py]}]")
    played = json.loads(crawler("backtest", "a.csv", "--config", "alone.yaml", "--json", cwd=tmp_path).stdout)
    assert played["delays"][0]["crps_over_naive"] < 0.3
    assert not played["faults"]
    options = ("--config", "alone.yaml", "--delays", "70,310,910,3555", "--json")
    horizons = json.loads(crawler("forecast", "a.csv", *options, cwd=tmp_path).stdout)
    assert [each["quantiles"]["0.5"] for each in horizons["horizons"]] == pytest.approx([201, 205, 215, 259], abs=1)


@pytest.mark.parametrize("index", [1, 2])
def test_the_other_documented_examples_pass_the_check(tmp_path, index):
    (tmp_path / "example.py").write_text(examples("python")[index])
    assert "  ok " in crawler("check", tmp_path / "example.py").stdout


def test_an_installed_plugin_is_listed_and_isolated(tmp_path):
    (tmp_path / "theirs.py").write_text(
        DRIFT.read_text().replace("        recent =", "        __import__('os')._exit(1)\n        recent =")
    )
    (info := tmp_path / "theirs-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[forecast_crawler.strategies]\ndrift = theirs:Drift\n")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    listed = {
        (each["kind"], each["name"]): each
        for each in json.loads(crawler("strategies", "--json", env=environment).stdout)
    }
    assert listed["strategy", "drift"]["options"]["window"]["default"] == 20
    assert {("ensembler", "donate"), ("post-processor", "penalize"), ("confidence", "dropout")} < set(listed)
    done = crawler("check", "drift", env=environment, check=False)
    assert (done.returncode, done.stdout.count("FAILED crash")) == (1, 1)


@pytest.mark.parametrize(
    ("text", "entry", "words"),
    [
        ("", "use: [absent.py]", "there is no file"),
        ("def broken(:", "use: [p.py]", "SyntaxError"),
        ("x = 1\n1 / 0", "use: [p.py]", r"ZeroDivisionError.*p\.py, line 2"),
        ("x = 1", "use: [p.py]", "no subclass of Strategy"),
        ("from strategies import *\nclass A(Strategy): pass", "use: [p.py]", r"A must define forecast\(\)"),
        (DRIFT.read_text() + "class Two(Drift): pass", "use: [p.py]", "name one, as in p.py:Two"),
        (DRIFT.read_text(), "use: [{strategy: p.py, options: {windw: 3}}]", "did you mean `window`"),
        (DRIFT.read_text(), "use: [{strategy: 'p.py:Drift', options: {window: 0}}]", "window: should be greater"),
        ("", "post: [neutralise]", "did you mean 'neutralize'"),
        ("", "post: [{step: penalize, options: {features: [size]}}]", "no feature is called 'size'"),
        ("", "use: [kde], ensemble: donate", "ever refitted"),
    ],
    ids=range(11),
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, entry, words):
    (tmp_path / "p.py").write_text(text)
    (tmp_path / "c.yaml").write_text(f"strategies:\n  - {{{entry}}}")
    with pytest.raises(InputError, match=rf"c\.yaml:2: .*{words}"):
        load_config(tmp_path / "c.yaml")


@pytest.mark.parametrize(("entry", "extra"), [("use: [boosted]", "boosted"), ("confidence: {score: dropout}", "lstm")])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, entry, extra):
    monkeypatch.setattr(registry, "find_spec", lambda module: None)
    (tmp_path / "c.yaml").write_text(f"strategies: [{{{entry}}}]")
    with pytest.raises(InputError, match=rf"pip install '\.\[{extra}\]'"):
        load_config(tmp_path / "c.yaml")
