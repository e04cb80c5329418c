"""Ids for cleared records. The networks give none: an ARN is shared by a purchase, its reversal and its disputes."""

from hashlib import blake2b

import polars as pl

from recon_assets.formats.networks.fields import is_given


def digest(text: str) -> str:
    """In letters only, so that it can never be taken for a card number."""
    return blake2b(text.encode(), digest_size=8).hexdigest().translate(_LETTERS)


_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")
_EVIDENCE = ("network_txn_id", "auth_code", "transaction_date", "currency", "particulars")


class RecordIds:
    """Gives one file's records `network:cleared on:code:ARN:amount[:sequence][:n2]`.

    Nothing in an id depends on the record's place in the file, except the number that tells twins apart.
    """

    def __init__(self, network: str) -> None:
        self._network = network
        # Sorted runs of hashes of the ids so far: all that is kept between batches, at 8 bytes a record.
        self._seen: list[pl.Series] = []

    def of(self, records: pl.DataFrame) -> pl.Series:
        """Reads the network table's columns, and `cleared_on`, `code`, `face_amount`, `sequence` and `particulars`."""
        has_arn = is_given(pl.col("arn"))
        records = records.with_columns(subject=pl.when(has_arn).then("arn"))
        unnamed = records["subject"].is_null()
        if unnamed.any():
            records = records.with_columns(records["subject"].scatter(unnamed.arg_true(), _digests(records, unnamed)))
        # Without a date of its own, only the file's date tells this month's fee from last month's.
        day = pl.coalesce("cleared_on", pl.when(~has_arn).then(pl.col("business_date").dt.to_string("%Y%m%d")))
        parts = [pl.lit(self._network), day, "code", "subject", "face_amount", "sequence"]
        ids = records.select(record_id=pl.concat_str(parts, separator=":", ignore_nulls=True))
        occurrence = self._occurrences(ids["record_id"].hash())
        if occurrence.max() == 1:
            return ids["record_id"]
        twin = pl.when(occurrence > 1).then(pl.format(":n{}", pl.lit(occurrence))).otherwise(pl.lit(""))
        return ids.select(pl.col("record_id") + twin).to_series()

    def _occurrences(self, hashes: pl.Series) -> pl.Series:
        """For each record, how many so far, itself included, have its id."""
        order = hashes.arg_sort()
        run = hashes.gather(order).set_sorted()
        if hashes.n_unique() == hashes.len():
            counts = pl.ones(hashes.len(), pl.UInt32, eager=True)
        else:
            counts = hashes.to_frame("id").select(pl.col("id").cum_count().over("id")).to_series()
        for earlier in self._seen:
            first = earlier.search_sorted(run, "left")
            if (earlier.gather(first.clip(upper_bound=earlier.len() - 1)) == run).any():
                counts += (earlier.search_sorted(run, "right") - first).gather(order.arg_sort())
        # Merging only runs of like size keeps both the merges and the searches logarithmic.
        while self._seen and self._seen[-1].len() < 2 * run.len():
            run = pl.concat([self._seen.pop(), run]).sort()
        if run.len():
            self._seen.append(run)
        return counts


def _digests(records: pl.DataFrame, unnamed: pl.Series) -> list[str]:
    """What stands in for a missing ARN. A digest of a whole card number could be reversed, so only its end goes in."""
    words = pl.col("description").str.replace_all("[^A-Za-z0-9]+", "").str.replace_all("[0-9]{9,}([0-9]{4})", "$1")
    evidence = [*(pl.col(name).cast(pl.String) for name in _EVIDENCE), words, pl.col("card_number").str.tail(4)]
    text = pl.concat_str([part.fill_null("").str.strip_chars() for part in evidence], separator="|")
    return list(map(digest, records.filter(unnamed).select(text).to_series().to_list()))
