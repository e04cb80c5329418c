"""BASE II's records that move money: drafts, fees and returned items."""

from datetime import date, timedelta
from functools import lru_cache

import polars as pl

from recon_assets.formats.networks.base2_records import at
from recon_assets.formats.networks.cleared import FINE_DECIMALS
from recon_assets.formats.networks.fields import (
    Check,
    currency_code,
    day_of_year,
    is_given,
    number,
    power_of_ten,
    refuse,
    spread,
    trimmed,
)
from recon_schemas.currencies import EXPONENTS
from recon_schemas.money import exponent
from recon_schemas.settings.networks import Direction, Visa

DRAFTS: dict[str, tuple[str, Direction]] = {
    "05": ("purchase", "pays"),
    "06": ("refund", "receives"),
    "07": ("cash", "pays"),
    "15": ("chargeback", "receives"),
    "16": ("chargeback", "pays"),
    "17": ("chargeback", "receives"),
    "25": ("reversal", "receives"),
    "26": ("reversal", "pays"),
    "27": ("reversal", "receives"),
    "35": ("chargeback_reversal", "pays"),
    "36": ("chargeback_reversal", "receives"),
    "37": ("chargeback_reversal", "pays"),
}
FEES: dict[str, tuple[str, Direction]] = {"10": ("fee", "pays"), "20": ("fee", "receives")}
RETURNS: dict[str, tuple[str, Direction]] = {"01": ("return", "pays"), "02": ("return", "receives")}
_MONETARY = DRAFTS | FEES | RETURNS
_OPPOSITE: dict[Direction, Direction] = {"pays": "receives", "receives": "pays"}

DECIMALS_UNCONFIRMED = "Visa's implied decimals are unconfirmed for a currency that does not have two."
SET_DECIMALS = 'Check the bank\'s manual, and set networks.visa.amount_decimals to "currency" or "two".'

FINER_THAN_CURRENCY = "Read with two decimals, the amount is finer than its currency."
_IS_FEE = pl.col("is_fee")


def _if_fee(then: int | pl.Expr, otherwise: int | pl.Expr) -> pl.Expr:
    return pl.when(_IS_FEE).then(then).otherwise(otherwise)


def _either(in_draft: tuple[int, int], in_fee: tuple[int, int] = (1, 0)) -> pl.Expr:
    """A field of TCR 0 by its positions in each layout; empty for a fee that has none. One slice beats two."""
    (first, last), (fee_first, fee_last) = in_draft, in_fee
    return pl.col("text").str.slice(
        _if_fee(fee_first - 1, first - 1), _if_fee(fee_last - fee_first + 1, last - first + 1)
    )


@lru_cache(maxsize=8)
def _purchase_dates(day: date) -> dict[str, date]:
    """MMDD as the latest such day, allowing for a merchant whose clock is ahead of Visa's."""
    days = (day - timedelta(back) for back in range(4 * 366, -8, -1))
    return {f"{earlier.month:02d}{earlier.day:02d}": earlier for earlier in days}


@lru_cache(maxsize=8)
def _processing_dates(day: date) -> dict[str, str]:
    """YDDD as YYYYMMDD."""
    days = (day_of_year(year, n) for year in range(day.year - 8, day.year + 2) for n in range(1, 367))
    return {f"{found:%y%j}"[1:]: f"{found:%Y%m%d}" for found in days if found}


def _side_by_side(records: pl.DataFrame) -> pl.DataFrame:
    """One row per transaction: its TCR 0 as `text`, beside its `tcr1` and `tcr5`."""
    records = records.with_columns(owner=pl.col("starts").cum_sum() - 1)
    transactions = records.filter("starts").select("line", "tc", "text", is_fee=pl.col("tc").is_in(list(FEES)))
    for tcr in ("1", "5"):
        extras = records.filter(pl.col("tcr") == tcr, pl.col("tc").is_in([*DRAFTS, *RETURNS]))
        repeated = pl.col("owner") == pl.col("owner").shift()
        refuse(extras, Check(repeated, "BAD_ROW", f"The transaction has a second TCR {tcr}."))
        beside = spread(extras["text"], extras["owner"], transactions.height)
        transactions = transactions.with_columns(beside.alias(f"tcr{tcr}"))
    return transactions


def _fields(transactions: pl.DataFrame) -> pl.DataFrame:
    transactions = transactions.with_columns(
        destination=_either((62, 76), (47, 61)), source=_either((77, 91), (62, 76))
    )
    destination, source = pl.col("destination"), pl.col("source")
    # Visa fills in the destination amount; in a file on its way there, only the source amount is known.
    currency = destination.str.slice(12)
    outgoing = (number(destination.str.head(12)) == 0) & (
        currency.is_in(["000", "   "]) | (currency == source.str.slice(12))
    )
    return transactions.with_columns(
        is_outgoing=outgoing,
        money=pl.when(outgoing).then(source).otherwise(destination),
        card=_either((5, 23), (28, 46)),
        month_day=_either((58, 61), (24, 27)),
        fee_text=at(92, 106, "tcr5"),
        fee_sign=at(107, 107, "tcr5"),
        usage=_either((147, 147)),
    ).with_columns(
        face_amount=number(pl.col("money").str.head(12)),
        currency=currency_code(pl.col("money").str.slice(12)),
        fee=number(pl.col("fee_text")),
    )


def _checks_of_decimals(scaled: pl.Expr, places: pl.Expr, settings: Visa) -> list[Check]:
    """`scaled` is an amount in hundredths of its minor unit, and `places` are its currency's decimals."""
    is_in_doubt = (places != 2) & (settings.amount_decimals == "unconfirmed")
    return [
        Check(is_in_doubt, "AMBIGUOUS", DECIMALS_UNCONFIRMED, SET_DECIMALS),
        Check(scaled % 100 != 0, "TOO_MANY_DECIMALS", FINER_THAN_CURRENCY, SET_DECIMALS),
    ]


def _check(drafts: pl.DataFrame, settings: Visa) -> None:
    fee = pl.col("fee")
    refuse(
        drafts,
        Check(pl.col("text").str.len_bytes() < _if_fee(76, 91), "BAD_ROW", "The record is cut short."),
        Check(pl.col("face_amount").is_null(), "BAD_AMOUNT", "The destination amount is not twelve digits."),
        Check(pl.col("currency").is_null(), "BAD_CURRENCY", "The destination currency is not an ISO 4217 number."),
        *_checks_of_decimals(pl.col("scaled"), pl.col("places"), settings),
        Check(
            fee.is_null() & is_given(pl.col("fee_text")), "BAD_AMOUNT", "The interchange fee in TCR 5 is not a number."
        ),
        Check(
            (fee > 0) & ~pl.col("fee_sign").is_in(["C", "D"]),
            "BAD_VALUE",
            "The interchange fee's sign in TCR 5 is neither C nor D.",
        ),
        Check(
            fee >= 10 ** (12 + settings.interchange_decimals),
            "BAD_AMOUNT",
            "The interchange fee in TCR 5 is too large.",
        ),
        Check(
            pl.col("transaction_date").is_null() & ~pl.col("month_day").is_in(["0000", "    "]),
            "BAD_DATE",
            "The purchase or event date is not a day written as MMDD.",
        ),
    )


def _two_amounts(drafts: pl.DataFrame, sign: pl.Expr, settings: Visa) -> dict[str, pl.Expr]:
    """Where the settings make the source amount the billed or the settled one. The other is the destination amount."""
    if not (settings.settlement_currency or settings.billed_in_source_currency):
        return {}
    currency, source = pl.col("currency"), pl.col("source")
    source_currency = currency_code(source.str.slice(12))
    places = source_currency.replace_strict(EXPONENTS, default=None, return_dtype=pl.Int64)
    implied = pl.lit(2) if settings.amount_decimals == "two" else places
    scaled = number(source.str.head(12)) * power_of_ten(2 + places - implied)
    settles_as_source = currency != settings.settlement_currency if settings.settlement_currency else pl.lit(False)
    is_billed_as_source = source_currency.is_in(settings.billed_in_source_currency) & (source_currency != currency)
    is_billed_as_source = is_billed_as_source.fill_null(False) & ~settles_as_source & ~_IS_FEE
    refuse(
        drafts.filter(settles_as_source | is_billed_as_source),
        Check(
            settles_as_source & source_currency.ne_missing(settings.settlement_currency),
            "UNSUPPORTED",
            "Neither amount is in the settlement currency, so the record does not say what Visa settles for it.",
            "Use the processor's report in its place, with `settlement_amount` and `settlement_currency`.",
        ),
        Check(scaled.is_null(), "BAD_AMOUNT", "The source amount is not twelve digits."),
        *_checks_of_decimals(scaled, places, settings),
    )
    as_source, as_destination = scaled // 100 * sign, pl.col("scaled") // 100 * sign
    return {
        "signed_minor": pl.when(settles_as_source).then(as_source).otherwise(as_destination),
        "currency": pl.when(settles_as_source).then(source_currency).otherwise(currency),
        "billed_minor": pl.when(is_billed_as_source).then(as_source).otherwise(as_destination),
        "billed_currency": pl.when(is_billed_as_source).then(source_currency).otherwise(currency),
    }


def _signs(directions: dict[str, Direction]) -> pl.Expr:
    return pl.col("tc").replace_strict({code: -1 if way == "pays" else 1 for code, way in directions.items()})


def _is_issuers_own_fee(own_bin: str) -> pl.Expr:
    """A fee record that the issuer sends: it comes from the file's BIN, or Visa has not yet filled it in."""
    return _IS_FEE & (at(5, 10) != own_bin) & ((at(11, 16) == own_bin) | pl.col("is_outgoing"))


def cleared_records(records: pl.DataFrame, day: date, own_bin: str, settings: Visa) -> pl.DataFrame:
    """The batch's transactions that move money, as `Cleared.rows` takes them."""
    tc, card, usage = pl.col("tc"), pl.col("card"), pl.col("usage")
    collection_only = ~_IS_FEE & at(161, 161).is_in(list(settings.collection_only_flags))
    transactions = _side_by_side(records).filter(tc.is_in(list(_MONETARY)), ~collection_only)
    implied = pl.lit(2) if settings.amount_decimals == "two" else pl.col("places")
    drafts = (
        _fields(transactions)
        .with_columns(
            places=exponent(),
            transaction_date=pl.col("month_day").replace_strict(
                _purchase_dates(day), default=None, return_dtype=pl.Date
            ),
        )
        .with_columns(scaled=pl.col("face_amount") * power_of_ten(2 + pl.col("places") - implied))
    )
    _check(drafts, settings)
    directions = {code: direction for code, (_, direction) in _MONETARY.items()} | settings.directions
    sent = {code: _OPPOSITE[direction] for code, (_, direction) in FEES.items()} | settings.outgoing_fee_directions
    sign = pl.when(_is_issuers_own_fee(own_bin)).then(_signs(directions | sent)).otherwise(_signs(directions))
    fee = pl.col("fee").fill_null(0) * 10 ** (FINE_DECIMALS - settings.interchange_decimals)
    word = tc.replace_strict({code: word for code, (word, _) in _MONETARY.items()})
    presented_again = tc.is_in(["05", "06", "07"]) & usage.is_in(["2", "9"])
    # A dispute's reference, or which of several clearings of one authorisation this is.
    sequences = (number(at(17, 22, "tcr1")), number(at(45, 46, "tcr5")))
    amounts = {"signed_minor": pl.col("scaled") // 100 * sign, "currency": pl.col("currency")}
    return drafts.select(
        "line",
        "is_fee",
        "face_amount",
        "transaction_date",
        **amounts | _two_amounts(drafts, sign, settings),
        interchange_fine=pl.when(pl.col("fee_sign") == settings.interchange_earned).then(fee).otherwise(-fee),
        business_date=pl.lit(day),
        type=pl.when(presented_again).then(pl.lit("second_presentment")).otherwise(word),
        # A card number of 16 digits is followed by an extension of zeros.
        card_number=pl.when(is_given(card)).then(
            pl.when(card.str.ends_with("000")).then(card.str.head(16)).otherwise(card).str.strip_chars()
        ),
        arn=trimmed(_either((27, 49))),
        network_txn_id=trimmed(_if_fee(at(148, 162), at(5, 19, "tcr5"))),
        auth_code=trimmed(_either((152, 157))),
        description=trimmed(_either((92, 116), (77, 146))),
        cleared_on=at(164, 167).replace_strict(_processing_dates(day), default=None, return_dtype=pl.String),
        code=pl.concat_str(pl.lit("TC"), tc, pl.when(usage > "1").then("u" + usage), ignore_nulls=True),
        sequence=pl.coalesce(pl.when(sequence > 0).then(sequence) for sequence in sequences),
        particulars=_either((117, 144), (5, 20)),
    )
