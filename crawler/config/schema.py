"""The configuration's JSON Schema, and the reference tables that are made from it."""

import json
from collections.abc import Iterator
from typing import Any

from crawler.config.model import Config
from crawler.forecasting.registry import find_class, installed
from crawler.forecasting.settings import MemberSettings, StepSettings

Schema = dict[str, Any]

_WORDS = {"string": "text", "boolean": "`true` or `false`", "object": "mapping"}


def json_schema() -> Schema:
    """The JSON Schema, with the names and options of the strategies and post-processors that are installed."""
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Config.model_json_schema()}
    for part in (MemberSettings, StepSettings):
        definition, names = schema["$defs"][part.__name__], list(installed(part.kind))
        definition["properties"][part.key]["examples"] = names
        definition["allOf"] = []
        for name in names:
            try:
                model = find_class(part.kind, name).Options
            except ValueError:
                continue  # a broken plugin; `crawler strategies` says why
            options = model.model_json_schema(ref_template=f"#/$defs/{name}.{{model}}")
            schema["$defs"] |= {f"{name}.{key}": each for key, each in options.pop("$defs", {}).items()}
            named = {"properties": {part.key: {"const": name}}}
            definition["allOf"].append({"if": named, "then": {"properties": {"options": options}}})
    return schema


def reference() -> str:
    """A Markdown table for each section."""
    schema = Config.model_json_schema()
    return "\n".join(_tables("", schema, schema["$defs"], set()))


def _tables(path: str, section: Schema, definitions: Schema, done: set[str]) -> Iterator[str]:
    heading = f"`{path}`" if path else "Top level"
    lines = [f"### {heading}\n", "| Key | Takes | Default | Meaning |", "|---|---|---|---|"]
    inner = {}
    for key, field in section["properties"].items():
        meaning = field.get("description", "")
        if name := _section_in(field):
            inner[f"{path}.{key}".lstrip(".") + "[]" * (field.get("type") == "array")] = name
            meaning = meaning or definitions[name]["description"]
        default = "required" if key in section.get("required", ()) else _shown(field.get("default"))
        lines.append(f"| `{key}` | {_takes(field)} | {default} | {meaning} |")
    yield "\n".join(lines) + "\n"
    for inner_path, name in inner.items():
        if name not in done:
            done.add(name)
            yield from _tables(inner_path, definitions[name], definitions, done)


def _section_in(field: Schema) -> str | None:
    if "$ref" in field:
        return field["$ref"].rpartition("/")[2]
    return next(filter(None, map(_section_in, field.get("anyOf", [field["items"]] if "items" in field else []))), None)


def _takes(field: Schema) -> str:
    if "$ref" in field:
        return "section"
    if "enum" in field:
        return ", ".join(f"`{each}`" for each in field["enum"])
    if "anyOf" in field:
        return " or ".join(_takes(each) for each in field["anyOf"] if each.get("type") != "null")
    if field.get("type") == "array":
        return f"list of {_takes(field['items'])}"
    kind = field.get("type", "object")
    signs = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
    bounds = ", ".join(f"{sign} {field[key]:,}" for key, sign in signs.items() if key in field)
    return f"{'path' if field.get('format') == 'path' else _WORDS.get(kind, kind)} {bounds}".strip()


def _shown(default: Any) -> str:
    if default is None or default in ([], {}):
        return ""
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"
