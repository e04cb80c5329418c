"""Writes the reference pages that come from the code: `python docs/generate.py`."""

import inspect
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel
from pydantic_core import PydanticUndefined, to_jsonable_python

from recon_schemas.break_codes import BREAK_CODES
from recon_schemas.events import AMOUNT_PATTERN, EVENTS, Change, Item, Proof
from recon_schemas.lake_tables import TABLES
from recon_schemas.problems import ERROR_CODES
from recon_schemas.settings import Settings
from recon_schemas.settings.bank_entries import EntryRule
from recon_schemas.settings.layouts import Layout
from recon_schemas.settings.networks import NetworkFormats
from recon_schemas.tables.contract import Contract
from workbench.api import document
from workbench.partners.errors import ERRORS

_NOTICE = "<!-- Written by docs/generate.py. Edit the code, not this page. -->"
_MOST_LISTED = 9
_KEYED_BY = {"programs": ".NAME", "account_dates": ".ACCOUNT"}
_ELSEWHERE: dict[type[BaseModel], str] = {Layout: "layouts.md", NetworkFormats: "card-networks.md"}


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in line) + " |" for line in lines
    )


def _section_of(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_of, get_args(annotation))), None)


def _default(value: object) -> str:
    if value is PydanticUndefined:
        return "required"
    text = json.dumps(to_jsonable_python(value, fallback=str))
    return "" if text in ("null", "[]", "{}", '"0001-01-01"', '"9999-12-31"') else f"`{text}`"


def _settings(section: type[BaseModel], path: str, given: object = None) -> Iterator[str]:
    rows, nested = [], []
    for name, field in section.model_fields.items():
        inner = _section_of(field.annotation)
        if inner in _ELSEWHERE:
            rows.append((f"`{name}`", "", f"{field.description or inner.__doc__} See [its page]({_ELSEWHERE[inner]})."))
        elif inner is EntryRule:
            rows.append((f"`{name}`", "", f"{field.description} A list of [rules for entries](#a-rule-for-entries)."))
        elif inner:
            nested.append((inner, f"{path}.{name}".lstrip(".") + _KEYED_BY.get(name, ""), field.default))
        else:
            value = (
                getattr(given, name) if isinstance(given, BaseModel) else field.get_default(call_default_factory=True)
            )
            rows.append((f"`{name}`", _default(value), field.description or ""))
    yield f"## `{path}`\n\n{section.__doc__}" if path else "## Top level"
    yield _table(("Setting", "Default", "Meaning"), rows)
    for arguments in nested:
        yield from _settings(*arguments)


def _kind(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(map(_kind, schema["anyOf"]))
    if len(schema.get("enum", ())) > _MOST_LISTED:
        return schema["type"]
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if isinstance(inner := schema.get("items") or schema.get("additionalProperties"), dict):
        return f"{schema['type']} of {_kind(inner)}"
    return "amount" if schema.get("pattern") == AMOUNT_PATTERN else schema.get("format", schema["type"])


def _events() -> Iterator[str]:
    data: dict[str, Any] = {name: event.model_fields["data"].annotation for name, event in EVENTS.items()}
    types = ((f"`{name}`", str(event.__doc__), data[name].__name__) for name, event in EVENTS.items())
    yield _table(("Type", "Sent when", "`data`"), types)
    for model in sorted({*data.values(), Change, Item, Proof}, key=lambda model: model.__name__):
        fields = model.model_json_schema()["properties"].items()
        yield f"## {model.__name__}\n\n{inspect.getdoc(model)}"
        yield _table(("Field", "Type", "Meaning"), ((f"`{n}`", _kind(f), f["description"]) for n, f in fields))


def _field(name: str, schema: dict[str, Any], *, is_required: bool) -> tuple[str, str, str]:
    given = next(iter(schema.get("anyOf", ())), schema)
    notes = [schema["description"]]
    if "maximum" in given and given["maximum"] < 10**9:
        notes.append(f"From {given['minimum']:,g} to {given['maximum']:,g}.")
    if not is_required and schema.get("default") not in (None, "", []):
        notes.append(f"By default `{json.dumps(schema['default'])}`.")
    return f"**`{name}`**" if is_required else f"`{name}`", _kind(schema), " ".join(notes)


def _shape(part: dict[str, Any]) -> str:
    """What a request's or an answer's body is."""
    if not (schema := part.get("content", {}).get("application/json", {}).get("schema")):
        return part["description"] if "content" in part else "no body."
    name = _kind(schema).removesuffix(" or null")
    row = name.removeprefix("Page_").removesuffix("_")
    return f"{'a page of ' * (row != name)}[{row}](#{row.lower()})."


def _api() -> Iterator[str]:
    api = document()
    yield api["info"]["description"].strip()
    for path, operations in api["paths"].items():
        for method, operation in operations.items():
            status, answer = min(operation["responses"].items())
            takes = f"Takes: {_shape(operation['requestBody'])} " if "requestBody" in operation else ""
            yield f"## `{method.upper()} {path}`\n\n{operation['description']}"
            yield f"{takes}Answers {status} with {_shape(answer)}"
            if asked := [each for each in operation.get("parameters", ()) if each["in"] == "query"]:
                rows = (_field(each["name"], each["schema"], is_required=each["required"]) for each in asked)
                yield _table(("Parameter", "Type", "Meaning"), rows)
    yield "## Errors"
    yield _table(("Status", "Code", "Meaning"), ((str(e.status), f"`{e.code}`", e.meaning) for e in ERRORS.values()))
    yield "## Bodies\n\nAn answer has all its fields. In a request, the bold ones are required."
    for name, model in api["components"]["schemas"].items():
        if not name.startswith(("Page_", "Error")):
            required = model.get("required", ()) if model.get("additionalProperties") is False else ()
            fields = model["properties"].items()
            yield f"### {name}\n\n{model['description']}"
            yield _table(("Field", "Type", "Meaning"), (_field(n, f, is_required=n in required) for n, f in fields))


def _rules(table: Contract) -> str:
    key = [f"No two of a day's rows share {' and '.join(f'`{name}`' for name in table.unique)}."] * bool(table.unique)
    rules = [*key, *(rule.description for rule in table.row_rules)]
    return "\n" * bool(rules) + "".join(f"\n- {rule}" for rule in rules)


def pages() -> dict[str, str]:
    codes = (
        (f"`{code}`", c.control.name if c.control else "", c.subject, c.meaning, c.remedy)
        for code, c in BREAK_CODES.items()
    )
    tables = (
        f"## `{table.name}`\n\nVersion {table.version}. One row: {table.grain[0].lower()}{table.grain[1:]}\n\n"
        + _table(
            ("Column", "Type", "Meaning"),
            (
                (f"**`{c.name}`**" if c.required else f"`{c.name}`", str(c.dtype), c.description
                 + (f" One of {', '.join(f'`{value}`' for value in c.allowed)}." if 0 < len(c.allowed) < 10 else ""))
                for c in table.columns
            ),
        )
        + _rules(table)
        for table in TABLES.values()
    )  # fmt: skip
    parts = {
        "settings.md": [
            "# Settings",
            "`tieout.toml` lies in the home: the folder named by `--home` or `TIEOUT_HOME`, else the current one. An "
            "unknown setting is an error. A program's name has up to 63 letters, digits, `_` and `-`. A change that "
            "can alter results restates the program's open days on the next run, unless it is [given a "
            "date](closing.md#settings-from-a-date).",
            *_settings(Settings, ""),
            f"## A rule for entries\n\n{EntryRule.__doc__}",
            *list(_settings(EntryRule, "rule"))[1:],
        ],
        "codes.md": [
            "# Codes",
            "## Breaks",
            "A break's amount is what it counts as in [the proof](concepts.md). For `FBO_MISMATCH` it is `in_breaks` + "
            "`unexplained`, for `FBO_SHORTFALL` the money lacking, as a negative amount, and for `DUPLICATE_ID` the "
            "amount of the row that does not count.",
            _table(("Code", "Control", "Subject", "Meaning", "Remedy"), codes),
            "## Problems in a file",
            _table(("Code", "Meaning"), ((f"`{code}`", meaning) for code, meaning in ERROR_CODES.items())),
        ],
        "events.md": [
            "# Event catalogue",
            'Every body is `{"type", "timestamp", "data"}`. Amounts are decimal text in major units, signed from the '
            "customers' side. Fields and types may be added, so ignore those you do not know. [The partners' "
            "guide](partners.md) says how to receive events, and `tieout webhooks events` prints a JSON Schema for "
            "each type.",
            *_events(),
        ],
        "api.md": [
            "# API reference",
            "[The partners' guide](partners.md) shows how to use it. The server describes it at `/openapi.json`.",
            *_api(),
        ],
        "tables.md": [
            "# Lake tables",
            "Each table is Parquet under `lake/<table>/program=<program>/date=<YYYY-MM-DD>/`, and a Dagster asset of "
            "the same name. Bold columns are never null.",
            *tables,
        ],
    }
    return {name: "\n\n".join([_NOTICE, *blocks]) + "\n" for name, blocks in parts.items()}


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text)
