import json
import shlex
from collections.abc import Iterable
from pathlib import Path

import click

from crawler.cli._options import PATH
from crawler.cli._output import write_file
from crawler.errors import InputError

SCHEMA_FILE = "crawler.schema.json"
PLUGIN = "plugins/drift.py"
COMPANIONS = {"author": [PLUGIN], "watcher": ["prometheus.yml", "alerts.yml", "alertmanager.yml", "dashboard.json"]}
NEXT_STEPS = {
    "watcher": "put your Prometheus's address and queries in it, then: crawler run --config {}",
    "player": "put the exchange's address in it, then: crawler run --config {}",
    "publisher": "list your own feeds in it, then: crawler run --config {}",
    "author": f"edit {PLUGIN}, then: crawler check {{}}",
    "exchange": "crawler exchange --config {}",
    "ts-arena": "put the arena's address and your model's name in it, and the key in ts-arena.key, then: "
    "crawler run --config {}",
    "defaults": "crawler run --config {}",
}


@click.command()
@click.argument("kind", type=click.Choice([*NEXT_STEPS, "synth"]))
@click.option("--out", type=PATH, help="The file to write, or for synth the folder.  [default: KIND.yaml, or synth]")
def command(kind: str, out: Path | None) -> None:
    """Write a commented configuration to start from. A schema for your editor goes beside it.

    `synth` writes an entry for CrunchDAO's Synth contest instead.
    """
    from crawler.config.schema import json_schema

    if kind == "synth":
        _write_synth_entry(out or Path(kind))
        return
    out = out or Path(f"{kind}.yaml")
    example = _example("crawler.yaml" if kind == "defaults" else f"{kind}.yaml")
    files = {out: f"# yaml-language-server: $schema={SCHEMA_FILE}\n{example}"}
    files |= {out.parent / name: _example(name) for name in COMPANIONS.get(kind, ())}
    _refuse_existing(files)
    files[out.parent / SCHEMA_FILE] = json.dumps(json_schema(), indent=1)
    for path, text in files.items():
        write_file(path, text)
    click.echo(f"Next: {NEXT_STEPS[kind].format(shlex.quote(str(out)))}")


def _write_synth_entry(folder: Path) -> None:
    from crawler.contests.synth_entry import entry_files

    files = {folder / name: text for name, text in entry_files().items()}
    _refuse_existing(files)
    for path, text in files.items():
        write_file(path, text)
    click.echo(f"Next: upload {folder} as your model's files, or run `crunch push` if it is a Crunch workspace.")


def _refuse_existing(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.exists():
            raise InputError(f"{path} exists already. Move it, or give --out a path in another folder.")


def _example(name: str) -> str:
    from importlib.metadata import files

    checkout = Path(__file__).parents[2]
    if (checkout / "pyproject.toml").exists():  # an editable install's copies are as old as the install
        return (checkout / "config" / name).read_text()
    shipped = files("forecast-crawler") or []
    return next(each for each in shipped if each.match(f"share/forecast-crawler/config/{name}")).read_text()
