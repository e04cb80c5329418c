"""Finds the stored files that are damaged or gone, and takes them out of use so that a run makes them again."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import sqlalchemy as sa

from recon_assets.storage.arrivals import Arrival
from recon_assets.storage.parts import PartStore
from recon_assets.storage.results import (
    ResultStore,
    find_results,
    partition_folder,
    read_day_versions,
)
from recon_assets.storage.tables import results
from recon_home.decision_index import LogEntry
from recon_home.hashes import forget_hashes, named_hash
from recon_home.scans import stored_hash
from recon_schemas.lake_tables import TABLES

REBUILD = "rebuild"
"""The action of the log's entry for `tieout rebuild`. Its body lists the `lost` parts that were given up."""


def sweep(
    store: PartStore, shown: ResultStore, program: str, needed: Mapping[str, date], *, everything: bool = False
) -> list[str]:
    """Hashes what was written since the last sweep, or everything, and says what it did about any damage.

    `needed` has the day of each part that is in use. One that is gone is taken from its partition folder if it can be.
    """
    forget_hashes()
    lake, marker = store.lake, f"{store.prefix}/swept"
    stored = store.entries()
    since = stored[marker].written if marker in stored and not everything else 0
    recent = {name: entry for name, entry in stored.items() if entry.written >= since and named_hash(name)}
    with ThreadPoolExecutor(2) as threads:
        hashes = threads.map(lambda name: stored_hash(lake, name, recent[name].size), recent)
        damaged = sorted(name for name, found in zip(recent, hashes, strict=True) if found != named_hash(name))
    for name in damaged:
        store.set_aside(name)
    done = [f"{name} did not match its hash, and was set aside." for name in damaged]

    missing = store.missing(needed)
    searched = {partition_folder(path.split("/")[-2], program, needed[path]) for path in missing}
    # A copy has the stamp of its part: it is a hard link, or in S3 has the same ETag.
    sound = {entry.stamp for name, entry in recent.items() if name not in damaged}
    hashed = bool(recent)
    for table in TABLES:
        entries = shown.folder_entries(table).items()
        for name, entry in sorted(each for each in entries if searched or each[1].written >= since):
            folder, _, file = name.rpartition("/")
            is_suspect = folder in searched or (entry.written >= since and entry.stamp not in sound)
            if not (is_suspect and file.startswith("part-")):
                continue
            hashed, part = True, f"{store.prefix}/{table}/{stored_hash(lake, name, entry.size)}.parquet"
            if part in missing:
                store.restore(part, name)
                missing.remove(part)
                done.append(f"{part} was put back from its copy {name}.")
            elif store.missing([part]):
                lake.delete(name)
                done.append(f"{name} was no copy of a stored table, and was removed.")
    if done:
        shown.forget_folders()
    if hashed:
        lake.write(marker, b"Files that were written after this one have yet to be checked against their hashes.\n")
    return done


def given_up(log: Iterable[LogEntry]) -> set[str]:
    return {path for entry in log if entry.action == REBUILD for path in entry.body["lost"]}


def lost_parts(
    database: sa.Engine, store: PartStore, program: str, arrivals: Iterable[Arrival], unsure: Iterable[str]
) -> set[str]:
    """The parts that a file or some version of a day is recorded with, and that are gone.

    Other results that have lost a part only saved work, and are forgotten. `unsure` are the fingerprints of all results
    that may have lost one.
    """
    unchecked = find_results(database, program, list(unsure))
    lacking = {
        fingerprint for fingerprint, each in unchecked.items() if not all(map(store.holds, each.tables.values()))
    }
    lost = store.missing(part.path for arrival in arrivals for parts in arrival.days.values() for part in parts)
    if lacking:
        versions = [version.content for version in read_day_versions(database, program)]
        kept = (
            paths for each in versions for name, paths in each["tables"].items() if name not in each.get("pruned", ())
        )
        lost |= store.missing(path for paths in kept for path in paths)
        stated = {fingerprint for version in versions for fingerprint in version["stages"].values()}
        if unused := [{"unused": fingerprint} for fingerprint in lacking - stated]:
            with database.begin() as connection:
                forget = results.delete().filter_by(program=program, fingerprint=sa.bindparam("unused"))
                connection.execute(forget, unused)
    return lost
