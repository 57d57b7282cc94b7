"""The files of an entry for CrunchDAO's Synth contest.

The contest installs only libraries on its own list, so an entry carries copies of the modules that the tracker imports.
"""

import ast
from importlib.metadata import distribution
from pathlib import Path

MAIN = '''\
"""An entry for CrunchDAO's Synth contest. The runner plays the tracker that it finds here."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "vendor"))

# Import the module, not its class: the runner takes the first tracker by name, even an imported one.
from crawler.contests import synth


class Tracker(synth.Tracker):
    """forecast-crawler's tracker. Override `predict(asset, horizon, step)` to make it your own."""
'''
REQUIREMENTS = ("crunch-synth", "numpy", "pydantic", "scipy", "tzdata")
_ROOT = Path(__file__).parents[2]


def entry_files() -> dict[str, str]:
    """The text of each file, by its path within the entry."""
    files = {"main.py": MAIN, "requirements.txt": "\n".join(REQUIREMENTS) + "\n"}
    # With no __init__.py in vendor/, the runner does not search it and find the base class first.
    files["vendor/LICENSE"] = distribution("forecast-crawler").read_text("licenses/LICENSE") or ""
    waiting = ["crawler.contests.synth"]
    while waiting:
        module = waiting.pop()
        stem = module.replace(".", "/")
        path = next((each for each in (f"{stem}.py", f"{stem}/__init__.py") if (_ROOT / each).is_file()), None)
        if module.partition(".")[0] in ("crawler", "strategies") and path and f"vendor/{path}" not in files:
            files[f"vendor/{path}"] = source = (_ROOT / path).read_text("utf-8")
            waiting.append(module.rpartition(".")[0])
            for node in ast.parse(source).body:
                if isinstance(node, ast.ImportFrom) and node.module:
                    waiting += [node.module, *(f"{node.module}.{each.name}" for each in node.names)]
    return files
