"""`crawler forecast` on synthetic files whose right answers are known."""

import csv
import functools
import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from crawler.cli.forecast import command
from tests.support import write_csv

CASES = Path(__file__).parent.parent / "cases"
ROWS = list(csv.DictReader((CASES / "expected.csv").read_text().splitlines()))
MINUTES = np.arange(21 * 1440 + 1)
NOISE = np.random.default_rng(0).standard_normal(len(MINUTES))
LARGE = {
    "disk.csv": (38.5 + 1.5 * MINUTES / 1440 + 0.05 * NOISE).round(3),
    "daily_cycle.csv": (50 - 25 * np.cos(2 * np.pi * MINUTES / 1440) + 3 * NOISE).round(3),
}


@functools.cache
def run(path, options):
    return CliRunner().invoke(command, [str(path), *options.split()], catch_exceptions=False).stdout


def furthest(path, options):
    return json.loads(run(path, f"{options} --json"))["horizons"][-1]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row['file']} {row['options']} {row['level']}")
def test_the_answer_is_right(row, tmp_path):
    name = row["file"]
    found = furthest(write_csv(tmp_path / name, LARGE[name]) if name in LARGE else CASES / name, row["options"])
    assert found["time"].startswith(row["date"])
    assert float(row["low"]) <= np.quantile(found["scenarios"], float(row["level"])) <= float(row["high"])
