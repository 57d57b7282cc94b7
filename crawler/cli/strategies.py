import inspect
from typing import Any

import click

from crawler.cli._options import json_option, print_json


@click.command()
@json_option
def command(as_json: bool) -> None:
    """List the installed strategies and their options."""
    from crawler.forecasting.registry import installed

    listed = [_described(name) for name in installed()]
    if as_json:
        print_json(listed)
        return
    for strategy in listed:
        click.echo(f"{click.style(strategy['name'], bold=True)}: {strategy['summary']}")
        for name, option in strategy["options"].items():
            click.echo(f"    {name} = {option['default']}  {option['description']}")


def _described(name: str) -> dict[str, Any]:
    from crawler.forecasting.registry import strategy_class

    try:
        strategy = strategy_class(name)
    except ValueError as error:
        return {"name": name, "summary": str(error), "options": {}}
    options = {
        option: {"default": schema.get("default"), "description": schema.get("description", "")}
        for option, schema in strategy.Options.model_json_schema()["properties"].items()
    }
    return {"name": name, "summary": (inspect.getdoc(strategy) or "").split("\n")[0], "options": options}
