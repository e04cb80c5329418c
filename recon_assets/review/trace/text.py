"""A story as an analyst reads it."""

from collections.abc import Iterator

from recon_assets.review.history import Record
from recon_assets.review.wording import label, printable
from recon_schemas.kinds import KINDS
from recon_schemas.tables.proof import STANDING


def as_text(id_: str, stories: list[Record]) -> str:
    return "\n\n".join("\n".join(map(printable, _lines(id_, story))) for story in stories)


def _lines(id_: str, story: Record) -> Iterator[str]:
    as_of = f"as of {story['as_of']}" if story["as_of"] else "which has no reconciled day"
    yield f"{id_}: {', '.join(story['known_as'])} in {story['program']}, {as_of}"
    more = story["rows_found"] - len(story["rows"])
    sections = {
        "Breaks": [line for each in story["breaks"] for line in _break(each)],
        "Rows": [*(line for row in story["rows"] for line in _row(row)), *([f"and {more:,} earlier"] if more else [])],
        "Roll-forward": list(_by_day(story["balance"], ("postings", "running", "reported", "difference"))),
        "Who is owed its debt": list(_by_day(story["debt"], ("held", "sold", "charges", "overpaid"))),
        "Latest postings on those days": [_posting(row) for row in story["postings"]],
        "Matches": [line for match in story["matches"] for line in _match(match)],
        "Open items": [line for item in story["open_items"] for line in _open_item(item)],
        "Relatives, under the same ARN or network id": [_relative(row) for row in story["relatives"]],
        "ACH returns and notices": [_return(row) for row in story["ach_returns"]],
        "Program funds": [_movement(row) for row in story["program_funds"]],
        "Decisions": [_decision(entry) for entry in story["decisions"]],
        "Webhooks": [line for event in story["events"] for line in _event(event)],
    }
    for title, lines in sections.items():
        if lines:
            yield from ("", title, *(f"  {line}" for line in lines))


def _money(row: Record) -> str:
    return f"{row['amount']} {row['currency']}" if row["amount"] else ""


def _row(row: Record) -> Iterator[str]:
    yield f"{row['file']}, line {row['line']}: {label(row['status'])}" + (
        f" ({row['reason']})" if row["reason"] else ""
    )
    yield "  " + ", ".join(f"{name} {value}" for name, value in row["values"].items())
    yield f"  SHA-256 {row['sha256']}, received {row['received_at']}"
    yield f"  layout {row['layout_version']}, Dagster run {row['run_id'] or 'none'}"


def _posting(row: Record) -> str:
    values, status = row["values"], "" if row["status"] == "in_force" else f" ({label(row['status'])})"
    what = f"{values['transaction_id']}  {values['transfer_type']:<8}{_money(values):>18}"
    return f"{row['business_date']}  {what}  {row['file']}, line {row['line']}{status}"


def _relative(row: Record) -> str:
    values, status = row["values"], "" if row["status"] == "in_force" else f" ({label(row['status'])})"
    kind = " ".join(filter(None, (values.get("transfer_type"), values.get("type"))))
    what = f"{row['kind']} {values[str(KINDS[row['kind']].id_column)]}  {_money(values)}  {kind}".rstrip()
    return f"{row['business_date']}  {what}  {row['file']}, line {row['line']}{status}"


def _return(row: Record) -> str:
    original = (
        f"entry {row['original_entry_id']} of {row['original_date']}" if row["original_entry_id"] else "no known entry"
    )
    return f"{row['date']}  {row['entry_id']}  {label(row['type'])} {row['reason']}  {_money(row)}  about {original}"


def _movement(row: Record) -> str:
    return f"{row['date']}  {_money(row)}  {label(row['source'])}" + (
        f", in {label(row['figure'])}" if row["figure"] else ""
    )


def _by_day(days: list[Record], columns: tuple[str, ...]) -> Iterator[str]:
    if days:
        yield f"{'date':<15}" + "".join(f"{name:>16}" for name in columns)
    for day in days:
        yield f"{day['date']} {day['currency']} " + "".join(f"{day[name] or 'none':>16}" for name in columns)


def _item(item: Record) -> str:
    source = item.get("source")
    place = f"  {source['file']}, line {source['line']}" if source else ""
    return f"{item['side']} {item['item_id']}  {item['item_date']}  {_money(item)}{place}"


def _match(match: Record) -> Iterator[str]:
    control = "needs no partner" if match["control"] == "none" else f"{match['control']} control"
    yield f"{match['match_id']}: {control}, rule {match['rule']}, on {match['matched_on']}"
    yield from (f"  {why}" for why in dict.fromkeys(each["why"] for each in (match, *match["items"])) if why)
    for item in match["items"]:
        is_later = item["rule"] != match["rule"]
        yield f"  {_item(item)}" + (f"  (joined on {item['matched_on']}, rule {item['rule']})" if is_later else "")
    for side in match["sides"]:
        if side["items"] > 1:
            yield f"  {side['items']:,} {side['side']} items add up to {_money(side)}"
    if match["undone_on"]:
        yield f"  Undone on {match['undone_on']}: {match['undone_why'] or label(match['undone_by'])}"


def _open_item(item: Record) -> Iterator[str]:
    yield _item(item)
    if item["waiting_for"]:
        yield f"  In transit past {item['due_on']}, because it waits for {item['waiting_for']}."
    elif item["status"] == "break":
        yield f"  A break: its window ended on {item['due_on']}."
    else:
        yield f"  In transit until the end of {item['due_on']}."
    if item["candidates"] is not None:
        yield "  Nearest candidates:" if item["candidates"] else "  Nothing on the other side resembles it."
    for candidate in item["candidates"] or ():
        yield f"    {_item(candidate)}"
        yield from (f"      {reason}" for reason in candidate["why_not"])


def _break(state: Record) -> Iterator[str]:
    yield f"{state['break_id']}: {label(state['status'])}  {_money(state)}".rstrip()
    if state["cause"]:
        yield f"  Cause: {state['cause']}"
    if state["status"] in STANDING:
        yield f"  Remedy: {state['remedy']}"
    for step in state["history"]:
        facts = (label(step["status"]), step["amount"], step["assignee"] and f"with {step['assignee']}")
        yield f"  {step['date']}  {', '.join(filter(None, facts))}"
    yield from (f"  holds {line['item_id']}  {_money(line)}" for line in state["largest_items"])


def _decision(entry: Record) -> str:
    body = entry["body"]
    target = body.get("decision") or body.get("assignee") or body.get("file") or ""
    dates = "".join(f", {label(name)} {body[name]}" for name in ("effective_date", "until") if body.get(name))
    action = f"{label(entry['action'])} {target}".rstrip()
    who = f"by {entry['actor']} at {entry['made_at']}"
    return f"{entry['id']}. {action}, {who}{dates} ({label(entry['status'])}): {entry['reason']}"


def _event(event: Record) -> Iterator[str]:
    yield f"{event['event_id']}  {event['type']}  {event['timestamp']}"
    if "break_id" not in event["data"]:
        yield "  " + ", ".join(
            f"{name} {value}" for name, value in event["data"].items() if isinstance(value, str | int)
        )
    if not event["deliveries"]:
        yield "  No endpoint was to have it."
    for delivery in event["deliveries"]:
        yield f"  {delivery['endpoint_id']}: {delivery['state']}"
        for attempt in delivery["attempts"]:
            yield f"    attempt {attempt['number']} at {attempt['started_at']}: {attempt['error'] or attempt['status']}"
