from pathlib import Path
from typing import TYPE_CHECKING

import click

from crawler.cli._options import PATH, config_option
from crawler.errors import InputError

if TYPE_CHECKING:
    from crawler.forecasting.settings import MemberSettings, StepSettings


@click.command()
@click.argument("subjects", metavar="[FILE.yaml|FILE.py[:CLASS]|NAME]...", nargs=-1)
@config_option
@click.pass_context
def command(context: click.Context, subjects: tuple[str, ...], config_path: Path | None) -> None:
    """Validate configurations, and try out plugins.

    The plugins that a configuration names, and all else that would run in a worker, are tried with its options.
    """
    if not subjects and not config_path:
        raise click.UsageError("Name a configuration, a plugin's file or a strategy to check.")
    passed = True
    for subject in [*subjects, *([str(config_path)] if config_path else [])]:
        for part in _parts(subject):
            passed &= _check_plugin(part)
    if not passed:
        context.exit(1)


def _parts(subject: str) -> "list[MemberSettings | StepSettings]":
    from crawler.config import load_config
    from strategies.loading import names_a_file

    if names_a_file(subject) or (subject.isidentifier() and not Path(subject).is_file()):
        return [_part_called(subject)]
    config = load_config(PATH.convert(subject, None, None))
    click.echo(f"{subject}: valid")
    members = [each for entry in config.strategies for each in entry.use]
    steps = [each for entry in config.strategies for each in entry.post]
    tried = [each for each in members if each.is_plugin or each.traits.isolated]
    return [*tried, *(each for each in steps if each.is_plugin)]


def _part_called(name: str) -> "MemberSettings | StepSettings":
    from pydantic import ValidationError

    from crawler.forecasting.registry import POST_PROCESSOR, installed
    from crawler.forecasting.settings import MemberSettings, StepSettings
    from strategies import PostProcessor, Strategy
    from strategies.loading import class_in_file, names_a_file, resolved

    try:
        if names_a_file(name):
            is_step = issubclass(class_in_file(resolved(name, Path()), (Strategy, PostProcessor)), PostProcessor)
        else:
            is_step = name in installed(POST_PROCESSOR)
        settings = StepSettings if is_step else MemberSettings
        return settings.model_validate({settings.key: name})
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["type"] == "missing":
            option = problem["loc"][-1]
            raise InputError(f"{name} needs the option `{option}`; check a configuration that sets it.") from None
        raise InputError(problem["msg"].removeprefix("Value error, ")) from None
    except ValueError as error:
        raise InputError(str(error)) from None


def _check_plugin(part: "MemberSettings | StepSettings") -> bool:
    from crawler.forecasting.plugin_checks import findings

    click.echo(part.name)
    passed = True
    for check, ok, detail in findings(part):
        mark = click.style("ok    ", fg="green") if ok else click.style("FAILED", fg="red")
        click.echo(f"  {mark} {check}" + (f": {detail}" if detail else ""))
        passed &= ok
    return passed
