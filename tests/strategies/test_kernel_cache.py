import importlib
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from strategies.knots import mass_below

SOURCES = {
    "cached_constants": "import numpy as np\nSIZE = 3\nTABLE = np.zeros(2000)\nSHIFT = 0",
    "cached_inner": """
import cached_constants
from cached_constants import SIZE, TABLE
from strategies.compiled import kernel
@kernel
def inner(x):
    "A docstring."
    return x * SIZE + TABLE[1000] + cached_constants.SHIFT
""",
    "cached_outer": """
from cached_inner import inner
from strategies.compiled import kernel
@kernel
def outer(x):
    return inner(x) + 1
""",
}


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Imports the sources afresh, after an edit; gives the kernel's result, and whether it came from the cache."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def start(old="", new=""):
        for name, source in SOURCES.items():
            (tmp_path / f"{name}.py").write_text(source.replace(old, new))
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        outer = importlib.import_module("cached_outer").outer
        assert sys.modules["cached_inner"].inner(2) == outer(2) - 1
        return outer(2), bool(outer.dispatcher.stats.cache_hits)

    return start


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("SIZE = 3", "SIZE = 4", (9, False)),
        ("SHIFT = 0", "SHIFT = 5", (12, False)),
        ("SHIFT = 0", "SHIFT = 0\nTABLE[1000] = 2", (9, False)),
        ("x * SIZE", "x + SIZE", (6, False)),
        ("A docstring.", "Another.", (7, True)),
        ("SHIFT = 0", "SHIFT = 0\nUNUSED = 1", (7, True)),
    ],
)
def test_an_edit_in_another_file_recompiles_only_what_depends_on_it(start, tmp_path, old, new, expected):
    assert start() == (7, False)
    assert start(old, new) == expected
    assert len(list(tmp_path.rglob("*.kernel"))) == 2


def test_files_of_kernels_that_are_gone_are_pruned(start, tmp_path):
    (tmp_path / "__pycache__").mkdir()
    for name in ("cached_outer.renamed.0.kernel", "deleted.outer.0.kernel", "cached_outer.outer-3.py311.nbi"):
        (tmp_path / "__pycache__" / name).touch()
    start()
    assert sorted(path.name.split(".")[1] for path in tmp_path.glob("__pycache__/*")) == ["inner", "outer"]


@pytest.mark.parametrize("damage", [lambda old: b"", lambda old: old[:-99], lambda old: old[:999] + b"??" + old[1001:]])
def test_a_damaged_file_is_rebuilt(start, tmp_path, damage):
    start()
    for path in tmp_path.rglob("*.kernel"):
        path.write_bytes(damage(path.read_bytes()))
    assert [start(), start()] == [(7, False), (7, True)]


def test_kernels_run_with_no_writable_folder(start, tmp_path, monkeypatch):
    # A file in each folder's place stops even the superuser.
    (tmp_path / "__pycache__").touch()
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "__pycache__"))
    assert [start(), start()] == [(7, False), (7, False)]


def test_kernels_run_on_a_full_disk(start, monkeypatch):
    def refuse(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", refuse)
    assert [start(), start()] == [(7, False), (7, False)]


def test_a_read_only_array_needs_no_code_of_its_own():
    values, levels = np.array([0.0, 4.0]), np.array([0.0, 1.0])
    assert mass_below(values, levels, 1.0, True) == 0.25
    signatures, values.flags.writeable = mass_below.dispatcher.signatures, False
    assert mass_below(values, levels, 3.0, True) == mass_below(values, levels, 3.0, True) == 0.75
    assert mass_below.dispatcher.signatures == signatures
