"""How figures, and other people's text, are put into words."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from recon_schemas.currencies import to_major


def figure(minor: int | None, currency: str | None) -> str:
    return "unknown" if minor is None or currency is None else to_major(minor, currency, grouped=True)


def money(minor: int | None, currency: str | None) -> str:
    return "no amount" if minor is None or currency is None else f"{figure(minor, currency)} {currency}"


def label(name: str) -> str:
    """A column's or a status's name, as people write it."""
    return name.replace("_", " ").replace("fbo", "FBO")


def printable(line: str) -> str:
    """A file's text may hold line ends or escape codes, with which it could forge what a terminal shows."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def headline(proof: Iterable[Mapping[str, Any]]) -> str:
    """A day's FBO proof in a sentence or two, the worst news first."""
    rows = list(proof)
    ran = [row for row in rows if row["status"] != "not_run"]

    def amounts(of: Callable[[Mapping[str, Any]], int]) -> str:
        listed = [money(of(row), row["currency"]) for row in ran if of(row)]
        return " and ".join(filter(None, [", ".join(listed[:-1]), *listed[-1:]]))

    sentences = []
    if short := amounts(
        lambda r: max(r["positive_balances_minor"] + r["in_transit_minor"] - r["fbo_balance_minor"], 0)
    ):
        sentences.append(f"The FBO account is {short} short of what customers hold.")
    if unexplained := amounts(lambda row: row["unexplained_minor"]):
        sentences.append(f"{unexplained} of the FBO balance is unexplained.")
    if len(ran) < len(rows) or not rows:
        waiting = ", ".join(dict.fromkeys(row["waiting_for"] for row in rows if row["waiting_for"]))
        sentences.append(f"The FBO proof could not run without {waiting or 'a statement and balances'}.")
    in_breaks = amounts(lambda row: row["in_breaks_minor"])
    if sentences:
        return " ".join([*sentences, f"{in_breaks} is in breaks."] if in_breaks else sentences)
    if all(row["status"] == "reconciled" for row in rows):
        return "The FBO balance ties out to the cent."
    remainder = f"{in_breaks} in breaks" if in_breaks else "breaks that net to zero"
    return f"The FBO balance is explained to the cent, with {remainder}."
