"""Holds the manual to the code: its links, commands, configurations and log events."""

import ast
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pytest
import requests

from crawler.cli import main
from crawler.config import load_config
from tests.exchange.support import logged, process
from tests.support import ROOT, crawler, write_csv

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def shell(script, folder):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@pytest.fixture
def folder(tmp_path):
    write_csv(tmp_path / "data.csv", np.random.default_rng(0).poisson(5, 80))
    return tmp_path


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/([\w-]+\.md)\)", PAGES[0].read_text().split("## Manual")[1])
    assert sorted(listed) == [page.name for page in PAGES[1:]]


@each_page
def test_each_command_and_flag_exists(page):
    text = page.read_text()
    lines = re.findall(r"(?:^|bin/)crawler (.*)", "".join(blocks(page, "sh")), re.MULTILINE)
    for name, *words in (shlex.split(line, comments=True) for line in lines + re.findall(r"`crawler ([^`]+)`", text)):
        command = main if name.startswith("-") else main.get_command(click.Context(main), name)
        assert command, name
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= flags


@each_page
def test_each_configuration_loads(page, tmp_path):
    shutil.copy(ROOT / "config/plugins/drift.py", tmp_path)
    (tmp_path / "old.py").touch()
    for text in blocks(page, "yaml"):
        text = f"strategies:\n- use:\n  {text.replace(chr(10), chr(10) + '  ')}" if text.startswith("- ") else text
        (tmp_path / "c.yaml").write_text(text.replace("[CODE, CODE]", "[]"))
        load_config(tmp_path / "c.yaml")


def test_configuring(folder):
    assert "crawler.yaml: valid" in shell("".join(blocks("docs/configuration.md", "sh")), folder)


def test_the_readme_forecasts_a_file_and_tries_a_strategy(folder):
    shown = shell("".join(block for block in blocks("README.md", "sh") if "data.csv" in block), folder)
    assert "drift" in shown
    assert "Faults" not in shown
    assert "Forecasts and outcomes" in (folder / "report.html").read_text()


def test_coming_from_microcrawler(folder):
    for name, language in (("old.py", "python"), ("old.yaml", "yaml")):
        (folder / name).write_text(blocks("docs/plugins.md", language)[-1])
    result = json.loads(shell(blocks("docs/plugins.md", "sh")[-1].strip() + " --json", folder))
    assert "microcrawler" in result["delays"][0]["weights"]
    assert not result["faults"]


def test_forecasting_files_and_panels(folder, capsys):
    exec(blocks("docs/api.md", "python")[1], {})
    assert len(capsys.readouterr().out.splitlines()) == 4
    shutil.copy(folder / "data.csv", folder / "load.csv")
    rows = [f"s{name},{week * 604_800 + 10**9},{name * week % 5}\n" for name in range(1, 10) for week in range(12)]
    (folder / "targets.csv").write_text("series,time,value\n" + "".join(rows))
    shown = shell(blocks("docs/forecasting.md", "sh")[0] + blocks("docs/backtests.md", "sh")[1], folder)
    assert "targets: mean rank correlation" in shown


def test_backtesting_from_python(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    exec(blocks("docs/api.md", "python")[2], {})
    assert capsys.readouterr().out.count("data.json") == 4


def test_the_official_client_publishes_and_a_batch_is_taken_as_shown(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("microconventions.conventions.get_config", None)  # so that the example's change is undone
    crawler("key", "--out", "my.key")
    with process("exchange", "--port", 0) as host:
        url = logged(host, "listening")["url"]
        exec(blocks("docs/exchange.md", "python")[0].replace("http://127.0.0.1:8470", url), {})
        assert float(requests.get(f"{url}/live/queue.json").json()) == 17
        batch = blocks("docs/exchange.md", "python")[1].replace("die.json", "queue.json")
        exec(batch.replace("http://127.0.0.1:8470", url), {})
        assert capsys.readouterr().out.endswith("(200, 0)\n")


def documented_events():
    events = {}
    for row in re.findall(r"^\| (`.*) \|$", (ROOT / "docs/logs.md").read_text(), re.MULTILINE):
        name, *fields, _ = row.split("|")
        events[name.strip("` ")] = set(re.findall(r"\w+", fields[0])) if fields else {"count", "reason", "examples"}
    return events


def test_the_events_in_the_source_are_those_that_are_listed():
    documented, found = documented_events(), set()
    logging = re.compile(r"log\.(debug|info|warning|error|exception)|.*(events\.add|\.fault|on_fault|\._note)")
    for source in (ROOT / "crawler").rglob("*.py"):
        for node in ast.walk(ast.parse(source.read_text())):
            if isinstance(node, ast.Call) and node.args and logging.fullmatch(called := ast.unparse(node.func)):
                names = set(re.findall(r"'([a-z_]+)'", ast.unparse(node.args[0])))
                found |= names
                for name in names & documented.keys() if called.startswith("log.") else ():
                    assert {each.arg for each in node.keywords} <= documented[name] | {None, "exc_info"}, name
    assert found | {"library_message"} == documented.keys()


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
def test_a_real_log_answers_the_questions_and_its_folder_the_monitoring_commands(folder):
    for name in ("die", "unwanted"):
        write_csv(folder / f"{name}.csv", np.random.default_rng(0).integers(1, 7, 1000))
    (folder / "c.yaml").write_text("streams: {exclude: unwanted}\nexchange: {rivals: [baseline]}")
    run = "run --config c.yaml --replay die.csv unwanted.csv --speed 300 --duration 4"
    log, documented = crawler(*run.split(), cwd=folder).stderr, documented_events()
    for event in map(json.loads, log.splitlines()):
        assert event.keys() <= documented[event["event"]] | {"event", "level", "timestamp"}
    (folder / "log").write_text(f"Started Forecast crawler.\n{log}")
    answers = shell("journalctl() { cat log; }\n" + blocks("docs/logs.md", "sh")[0], folder)
    assert re.search(r'"best":"\d+::die.json [-+][\d.]+","thanks_to":"\w+"', answers)
    assert '"reason":"streams.exclude matches it","examples":["unwanted.json"]' in answers
    assert '"late":' in answers
    assert "die.json: playing" in shell("".join(blocks("docs/monitoring.md", "sh")), folder)
    assert "Under classic rules" in (folder / "classic.html").read_text()
    assert "Sponsor" in crawler("status").stdout
    assert "die.json,70," in (folder / "horizons.csv").read_text()
