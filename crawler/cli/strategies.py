import inspect
import json
from typing import TYPE_CHECKING, Any

import click

from crawler.cli._options import json_option
from crawler.cli._output import print_json

if TYPE_CHECKING:
    from crawler.forecasting.registry import Kind

HEADINGS = {
    "strategy": "Strategies (under `use`)",
    "ensembler": "Ensemblers (`ensemble`)",
    "post-processor": "Post-processors (under `post`)",
    "confidence": "Uncertainty scores (`confidence.score`)",
}


@click.command()
@json_option
def command(as_json: bool) -> None:
    """List what is installed, with its options.

    That is strategies, ensemblers, post-processors and uncertainty scores.
    """
    from crawler.forecasting.registry import POST_PROCESSOR, STRATEGY, installed
    from crawler.forecasting.settings import ENSEMBLERS
    from strategies.confidence import SCORES

    listed = [
        *(_installed(STRATEGY, name) for name in installed(STRATEGY)),
        *(_entry("ensembler", name, summary) for name, summary in ENSEMBLERS.items()),
        *(_installed(POST_PROCESSOR, name) for name in installed(POST_PROCESSOR)),
        *(_described("confidence", name, score) for name, score in SCORES.items()),
    ]
    if as_json:
        print_json(listed)
        return
    for kind, heading in HEADINGS.items():
        click.secho(heading, underline=True)
        for entry in (each for each in listed if each["kind"] == kind):
            missing = f" ({entry['missing']})" if entry["missing"] else ""
            click.echo(f"{click.style(entry['name'], bold=True)}: {entry['summary']}{missing}")
            for name, option in entry["options"].items():
                click.echo(f"    {name} = {json.dumps(option['default'])}  {option['description']}")
        click.echo()


def _entry(kind: str, name: str, summary: str) -> dict[str, Any]:
    return {"name": name, "kind": kind, "summary": summary, "missing": None, "options": {}}


def _installed(kind: "Kind", name: str) -> dict[str, Any]:
    from crawler.forecasting.registry import find_class

    try:
        found = find_class(kind, name)
    except ValueError as error:
        return _entry(kind.word, name, str(error))
    options = {
        option: {"default": schema.get("default"), "description": schema.get("description", "")}
        for option, schema in found.Options.model_json_schema()["properties"].items()
    }
    return _described(kind.word, name, found) | {"options": options}


def _described(kind: str, name: str, found: type) -> dict[str, Any]:
    from crawler.forecasting.registry import missing_extra

    return _entry(kind, name, inspect.cleandoc(found.__doc__ or "").split("\n")[0]) | {"missing": missing_extra(found)}
