"""All that templates may call, besides what their routes give them."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from recon_assets.casework.seen import SeenBreak
from recon_assets.casework.typed_text import mask_search
from recon_assets.review import wording
from recon_assets.review.figures.proof import figures_in_use
from recon_schemas import figures
from recon_schemas.controls import CONTROLS
from recon_schemas.currencies import to_minor
from recon_schemas.settings.layouts import file_columns
from recon_schemas.sides import SIDES
from workbench.ages import AGE_BANDS
from workbench.catch_up import lags

_STATUSES = {
    "good": "reconciled passed in_force resolved approved signed delivered matched done active",
    "bad": "breaks break failed rejected missing reader_failed stray refused dead open short",
    "wait": "not_run late pending proposed waiting held contested behind",
    "info": "accepted in_transit",
}
_TONES = {status: tone for tone, statuses in _STATUSES.items() for status in statuses.split()}


def link(path: str, **query: object) -> str:
    """An address with a query. Empty values are left out, and a list repeats its name."""
    given = {name: value for name, value in query.items() if value is not None and value != ""}
    return f"{path}?{encoded}" if (encoded := urlencode(given, doseq=True)) else path


def break_link(break_id: str) -> str:
    return f"/breaks/{quote(break_id, safe=':')}"


def portal_link(break_id: str) -> str:
    return f"/portal{break_link(break_id)}"


@pass_context
def here(context: Context, **changes: object) -> str:
    """The page's own address, with some of its query changed. A card number that was typed into it is masked.

    A file's name with a time in it can pass for one. So a page gives such values, as it found them, in `on_record`.
    """
    url, given = context["request"].url, context["request"].query_params
    query: dict[str, object] = {name: list(map(mask_search, given.getlist(name))) for name in given if given[name]}
    return link(quote(url.path, safe="/:"), **query | context.get("on_record", {}) | changes)


def utc(time: datetime | str) -> str:
    moment = datetime.fromisoformat(time) if isinstance(time, str) else time
    return f"{moment.astimezone(UTC) if moment.tzinfo else moment:%Y-%m-%d %H:%M} UTC"


def with_code(text: str) -> Markup:
    """Remedies name commands and settings between backticks."""
    parts = enumerate(re.split("`([^`]+)`", text))
    return Markup("").join(Markup("<code>{}</code>").format(part) if nth % 2 else part for nth, part in parts)


def amount_columns(kind: str) -> list[str]:
    return [name for name, column in file_columns(kind).items() if column.limit]


def attributes(values: Mapping[str, object]) -> Markup:
    """`data_key="/"` gives ` data-key="/"`. An attribute that is False or None is left out."""
    return Markup("").join(
        Markup(' {}="{}"').format(name.replace("_", "-"), "" if value is True else value)
        for name, value in values.items()
        if value is not None and value is not False
    )


FILTERS: dict[str, Callable[..., Any]] = {
    "figure": wording.figure,
    "label": wording.label,
    "heading": wording.title,
    "code_name": lambda code: wording.title(code.lower()),
    "with_code": with_code,
    "as_minor": lambda amount, currency: None if amount is None else to_minor(amount, currency),
    "percent": wording.percent,
    "counted": wording.counted,
    "count": "{:,}".format,
    "tone": lambda status: _TONES.get(status, "plain"),
    "utc": utc,
    "attributes": attributes,
}
GLOBALS: dict[str, Any] = {
    "link": link,
    "break_link": break_link,
    "portal_link": portal_link,
    "here": here,
    "lags": lags,
    "seen_break": SeenBreak.of,
    "amount_columns": amount_columns,
    "figures": figures,
    "figures_in_use": figures_in_use,
    "AGE_BANDS": AGE_BANDS,
    "SIDES": SIDES,
    "CONTROLS": CONTROLS,
}
