import click

from crawler.cli._output import print_json


@click.command()
@click.option("--markdown", is_flag=True, help="Print the reference tables instead.")
def command(markdown: bool) -> None:
    """Print the configuration's JSON Schema. It gives editors completion."""
    from crawler.config.schema import json_schema, reference

    if markdown:
        click.echo(reference(), nl=False)
    else:
        print_json(json_schema())
