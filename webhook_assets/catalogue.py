"""The event catalogue, made from the event bodies. `python -m webhook_assets.catalogue` prints docs/events.md."""

from typing import Any

from pydantic import BaseModel

from recon_schemas.events import EVENTS, Proof

_INTRODUCTION = """\
# Event catalogue

<!-- Made by `python -m webhook_assets.catalogue > docs/events.md`. -->

Every body is `{"type", "timestamp", "data"}`. Amounts are decimal text in major units, signed from the customers'
side. Fields and types may be added, so ignore those you do not know. [The partners' guide](partners.md) says how to
receive events, and `tieout webhooks events` prints a JSON Schema for each type.
"""


def json_schemas() -> dict[str, dict[str, Any]]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        name: dialect | event.model_json_schema() | {"required": list(event.model_fields)}
        for name, event in EVENTS.items()
    }


def _kind(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(map(_kind, schema["anyOf"]))
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if inner := schema.get("items") or schema.get("additionalProperties"):
        return f"{schema['type']} of {_kind(inner)}"
    return "amount" if "pattern" in schema else schema.get("format", schema["type"])


def _fields(model: type[BaseModel]) -> str:
    fields = model.model_json_schema()["properties"].items()
    rows = "".join(f"| `{name}` | {_kind(field)} | {field['description']} |\n" for name, field in fields)
    return f"## {model.__name__}\n\n{model.__doc__}\n\n| Field | Type | Meaning |\n|---|---|---|\n{rows}"


def markdown() -> str:
    data: dict[str, Any] = {name: event.model_fields["data"].annotation for name, event in EVENTS.items()}
    rows = "".join(f"| `{name}` | {event.__doc__} | {data[name].__name__} |\n" for name, event in EVENTS.items())
    tables = map(_fields, sorted({*data.values(), Proof}, key=lambda model: model.__name__))
    return "\n".join([_INTRODUCTION, f"| Type | Sent when | `data` |\n|---|---|---|\n{rows}", *tables])


if __name__ == "__main__":
    print(markdown(), end="")
