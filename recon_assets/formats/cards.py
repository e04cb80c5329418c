"""Keeps card numbers out of every table: by a token or a stand-in where a value is matched on, by a mask in free text.

Each value goes through two passes. The first knows the common networks, and what it gives must never change, since
stored rows are matched with new ones. The second, with `card_search`, takes what is left.
"""

import hashlib
import re
from collections.abc import Callable, Container, Mapping
from functools import cached_property, partial

import polars as pl

from recon_assets.formats.card_search import (
    GAP,
    NETWORK_CARD,
    PADDING,
    RUN,
    Found,
    are_arns,
    candidate_rows,
    candidates,
    likely_among,
    pass_luhn,
    passes_luhn,
    replace_cards,
    with_luhn_runs,
)
from recon_assets.formats.names import date_in
from recon_schemas.kinds import KINDS, ORIGIN, TOKEN_PREFIX
from recon_schemas.settings.layouts import JOINER, Source


def _columns_holding(what: str) -> tuple[str, ...]:
    sent = (column for kind in KINDS.values() for column in kind.columns if column not in ORIGIN)
    is_any_text = (column for column in sent if column.dtype == pl.String and not column.allowed)
    return tuple({column.name: None for column in is_any_text if column.holds == what and column.name != "card_token"})


_FREE_TEXT, _REFERENCES = _columns_holding("text"), _columns_holding("reference")
_IDS = tuple(name for name in _columns_holding("id") if name not in _REFERENCES)

_ANY_CARD = "[2-6][0-9]{12,18}"
_CARD_IN_TEXT = PADDING + _ANY_CARD
_COMMON_CARD = "(?:4[0-9]|5[0-8]|2[2-7]|35|6[0-9])[0-9]{14}|3[47][0-9]{13}|(?:4[0-9]|6[0-9])[0-9]{17}"
_CARD_IDS = ("arn", "network_txn_id", "auth_code")
_BANK_REFERENCES = frozenset(_REFERENCES) - {"card_id", *_CARD_IDS}
_TRACE_NUMBER = re.compile("(?:0[0-9]|1[0-2]|2[1-9]|3[0-2]|6[1-9]|7[0-2]|80)[0-9]{13}")
"""An ACH entry's: it starts as a US routing number does. No Visa, Mastercard or American Express number fits this."""
_MAX_REMEMBERED = 1_000_000
# Tokens are spelled without digits, so that nothing takes a part of one for a card number.
_NO_DIGITS = str.maketrans("0123456789", "ghijklmnop")


def _hide(text: str, card: str, stand_in: Callable[[str], str]) -> str:
    """Replaces each card number, be it in one piece or in groups, even with other numbers beside it."""

    def within(run: re.Match[str]) -> str:
        pieces = re.split("([0-9]+)", run[0])  # Gaps at even places, groups of digits at odd ones.
        hidden: dict[int, str] = {}
        for first in range(1, len(pieces), 2):
            digits = ""
            for last in range(first, min(first + 10, len(pieces)), 2):
                digits += pieces[last]
                if re.fullmatch(card, digits) and passes_luhn(digits):
                    hidden |= dict.fromkeys(range(first, last + 1), "") | {last: stand_in(digits)}
                    break
                if len(pieces[last]) < 4:  # Only a card's last group is shorter; this spares dates and times.
                    break
        return "".join(hidden.get(place, piece) for place, piece in enumerate(pieces))

    return re.sub(RUN, within, text)


def _masked(number: str) -> str:
    return number[-4:].rjust(len(number), "*")


def mask(text: str) -> str:
    """Free text with each card number cut down to its last four digits."""
    return replace_cards(_hide(text, _CARD_IN_TEXT, _masked), lambda card: _masked(card.number))


def _is_iban(account: str) -> bool:
    tidy = re.sub(GAP, "", account).upper()
    if not re.fullmatch("[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}", tidy):
        return False
    return int("".join(str(int(sign, 36)) for sign in tidy[4:] + tidy[:4])) % 97 == 1


def _suspects(values: pl.Series, card: str) -> pl.Series:
    """The distinct values in which the first pass may find a card number."""
    whole_or_grouped = f"(?:^|[^0-9])(?:(?:{card})(?:$|[^0-9])|[2-6][0-9]{{3,}}{GAP}+[0-9]{{4}})"
    return with_luhn_runs(values.filter(values.str.contains(RUN)).unique(), whole_or_grouped)


def _may_hold_card(values: pl.Series) -> bool:
    """A cheap test of a whole column, which clears nearly every file. Casting is far quicker than searching."""
    size = values.str.len_bytes()
    longest = size.max()
    if not isinstance(longest, int) or longest < 13:
        return False
    if longest == 13:
        return values.cast(pl.UInt64, strict=False).is_not_null().any()
    if values.name in _IDS:
        return True
    if values.name in _CARD_IDS:
        return not are_arns(values)
    return bool(values.filter(size >= 13).str.join("x").str.contains(RUN).any())


def protected_columns(rows: pl.DataFrame) -> list[str]:
    return [name for name in (*_FREE_TEXT, *_REFERENCES, *_IDS) if name in rows]


class CardGuard:
    """Protects the rows of one file."""

    def __init__(
        self,
        key: Callable[[], bytes],
        sources: Mapping[str, Source] | None = None,
        *,
        look_alikes: Container[str] = (),
    ) -> None:
        """`sources` are a layout's columns, which may say whether an id holds card numbers, or has several parts.

        `look_alikes` is as in `ReadOptions`.
        """
        self._key, self._look_alikes = key, look_alikes
        self._declared = {name: source.card_numbers for name, source in (sources or {}).items()}
        self._joined = {name: len(source.join) for name, source in (sources or {}).items() if source.join}
        self._known = pl.DataFrame(schema={"number": pl.String, "token": pl.String})

    def protect(self, rows: pl.DataFrame) -> pl.DataFrame:
        names = [name for name in protected_columns(rows) if self._declared.get(name) is not False]
        for name in (name for name in names if _may_hold_card(rows[name])):
            if name == "description" and "statement" in rows:
                rows = rows.with_columns(self._narratives(rows[name]))
            else:
                first = self._first_pass_by_part if name in self._joined else self._first_pass
                rows = rows.with_columns(self._second_pass(first(rows[name])))
        if "card_number" in rows:
            rows = rows.with_columns(card_token=self.tokens(rows["card_number"])).drop("card_number")
        return rows

    def leaves_alone(self, column: str) -> bool:
        """Whether the settings say that the column's numbers only look like cards'."""
        return self._declared.get(column) is False or column in self._look_alikes

    def hide(self, column: str, text: str) -> str:
        """One value, as the second pass leaves it in this column."""
        return replace_cards(text, partial(self.replacement, column, text))

    def as_id(self, typed: str) -> str:
        """An id as its sender knows it, spelled as the tables have it."""
        return self.hide("transaction_id", typed)

    def spellings(self, typed: str) -> list[str]:
        """All that the tables may have for such a value: as an id, as a reference, as a card's id, or as it is."""
        columns = ("transaction_id", "reference", "card_id")
        return list(dict.fromkeys([*(self.hide(column, typed) for column in columns), typed]))

    def tokens(self, numbers: pl.Series) -> pl.Series:
        """The token of each number; null where there is none, or it is all zeros."""
        new = numbers.unique().to_frame("number").filter(pl.col("number").str.contains("[1-9]"))
        new = new.join(self._known, on="number", how="anti")
        known = self._known.vstack(new.with_columns(token=self._sign(new["number"].cast(pl.Binary).to_list())))
        self._known = known.head(_MAX_REMEMBERED)
        return numbers.to_frame("number").join(known, on="number", how="left", maintain_order="left")["token"]

    def account_spellings(self, number: str) -> list[str]:
        """How an account may be stored, given its number without the gaps that set a card number in it apart."""
        spellings = [number, self._whole_account(number)]
        for start in range(len(number)):
            for end in range(start + 13, min(start + 19, len(number)) + 1):
                if re.fullmatch(NETWORK_CARD, digits := number[start:end]) and passes_luhn(digits):
                    spellings.append(number[:start] + self.stand_in(digits) + number[end:])
        return spellings

    def file_name(self, name: str) -> str:
        """A name that can be kept and shown. A date is never taken for a part of a card number."""

        def second_pass(part: str) -> str:
            return replace_cards(part, lambda card: self.stand_in(card.number))

        name = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
        first = "/".join(_hide(part, _COMMON_CARD, self.stand_in) for part in name.split("/"))
        if date_in(first) != date_in(name):
            first = re.sub("[0-9]+", lambda digits: self._whole_account(digits[0]), name)
        second = "/".join(map(second_pass, first.split("/")))
        return second if date_in(second) == date_in(name) else re.sub("[0-9]+", lambda run: second_pass(run[0]), first)

    def _whole_account(self, number: str) -> str:
        digits = re.sub(GAP, "", number)
        return self.stand_in(digits) if re.fullmatch(_COMMON_CARD, digits) and passes_luhn(digits) else number

    def _first_pass_by_part(self, values: pl.Series) -> pl.Series:
        """Each part of a joined id is treated as it would be alone in that column."""
        parts = values.str.split_exact(JOINER, self._joined[values.name]).struct.unnest()
        done = pl.DataFrame([self._first_pass(part.alias(values.name)).alias(part.name) for part in parts])
        return done.select(pl.concat_str(pl.all(), separator=JOINER).alias(values.name)).to_series()

    def _first_pass(self, values: pl.Series) -> pl.Series:
        name = values.name
        if name in _CARD_IDS and not values.str.len_bytes().is_between(16, 19).any():
            return values
        if name == "account":
            return values.replace({number: self._whole_account(number) for number in values.drop_nulls().unique()})
        if name in _FREE_TEXT:
            return values.replace({t: _hide(t, _CARD_IN_TEXT, _masked) for t in _suspects(values, _CARD_IN_TEXT)})
        if name in _IDS and not (self._declared.get(name) and values.str.contains("^[2-6][0-9 -]{12,22}$").any()):
            return values
        if name == "card_id" or self._declared.get(name):
            digits = values.str.replace_all(GAP, "")
            is_card = (digits.str.contains(f"^{_ANY_CARD}$") & pass_luhn(digits)).fill_null(False)
            values = self.tokens(digits.set(~is_card, None)).fill_null(values).alias(name)
        card = _COMMON_CARD if name != "network_txn_id" else "[2-6][0-9]{15}"
        return values.replace({text: _hide(text, card, self.stand_in) for text in _suspects(values, card)})

    def _second_pass(self, values: pl.Series) -> pl.Series:
        if values.name in self._look_alikes or (rows := candidate_rows(values)).is_empty():
            return values
        texts = values.gather(rows)
        hidden = {text: self.hide(values.name, text) for text in likely_among(texts)}
        return values.clone().scatter(rows, texts.replace(hidden))

    def replacement(self, column: str, text: str, card: Found) -> str | None:
        """What the second pass puts in the place of a number that it found in this text. None leaves it."""
        if column in _BANK_REFERENCES and _TRACE_NUMBER.fullmatch(card.written):
            return None
        if column in _FREE_TEXT:
            return _masked(card.number)
        if column == "account" and _is_iban(text):
            return None
        if card.written == text and (column == "card_id" or self._declared.get(column)):
            return str(self._sign([card.number.encode()]).item())
        # Two ids that differ only in their gaps are two ids.
        return self.stand_in(card.number, card.written if column in _IDS and not self._declared.get(column) else None)

    def _narratives(self, texts: pl.Series) -> pl.Series:
        """A bank's text may quote a reference, so a number in it gets the stand-in that it has as one."""

        def hidden(text: str) -> str:
            text = self.hide("reference", _hide(text, _COMMON_CARD, self.stand_in))
            return _hide(text, f"{PADDING}(?!{_TRACE_NUMBER.pattern}$){NETWORK_CARD}", _masked)

        return texts.replace({text: hidden(text) for text in {*_suspects(texts, _CARD_IN_TEXT), *candidates(texts)}})

    def stand_in(self, number: str, written: str | None = None) -> str:
        """Equal for equal numbers, so references still match; with the ends kept, so globs and people still can."""
        middle = self.digests([(written or number).encode()])[0][:8].hex().translate(_NO_DIGITS)
        return f"{number[: min(6, len(number) - 8)]}~{middle}~{number[-4:]}"

    def _sign(self, numbers: list[bytes]) -> pl.Series:
        spelled = b"".join(self.digests(numbers)).hex("\n", 32).translate(_NO_DIGITS)
        return TOKEN_PREFIX + pl.Series(spelled.split(), dtype=pl.String).str.head(32)

    def digests(self, numbers: list[bytes]) -> list[bytes]:
        """HMAC-SHA256. Written out so that the key is hashed once, as RFC 2104 suggests.

        `python -m benchmarks.formats` compares it with `hmac.digest`, which takes over twice as long.
        """
        if not numbers:
            return []
        keyed_inner, keyed_outer = (state.copy for state in self._keyed)
        digests = []
        for number in numbers:
            inner, outer = keyed_inner(), keyed_outer()
            inner.update(number)
            outer.update(inner.digest())
            digests.append(outer.digest())
        return digests

    @cached_property
    def _keyed(self) -> list["hashlib._Hash"]:
        key = self._key()
        block = (hashlib.sha256(key).digest() if len(key) > 64 else key).ljust(64, b"\0")
        return [hashlib.sha256(bytes(byte ^ pad for byte in block)) for pad in (0x36, 0x5C)]
