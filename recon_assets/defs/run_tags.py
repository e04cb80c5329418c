"""The tags on Tieout's runs."""

from collections.abc import Mapping
from datetime import date

from recon_assets.storage.digests import digest
from recon_schemas.settings import Settings

THROUGH_TAG = "tieout/through"
"""A run with this tag also reconciles the days after its partitions, up to that date."""
PROGRAM_TAG = "tieout/program"
"""On every run for one program."""
FAILED_TAG = "tieout/failed"
"""The programs on which a run failed, with commas between. It finished its others."""
SIZE_TAG = "tieout/size"
SETTINGS_TAG = "tieout/settings"
"""On a run for another machine, which has to have the same settings."""


def size_tags(settings: Settings, input_bytes: int) -> dict[str, str]:
    deployment = settings.deployment
    is_large = input_bytes >= deployment.large_run_mb * 1e6
    size, machine = ("large", deployment.large) if is_large else ("small", deployment.small)
    return {
        SIZE_TAG: size,
        "ecs/cpu": str(machine.cpu),
        "ecs/memory": str(machine.memory_mb),
        "dagster-celery/queue": size,
    }


def settings_digest(settings: Settings) -> str:
    return digest(settings.model_dump(mode="json", include={"landing", "lake", "programs", "renamed"}))[:16]


def reach_of(tags: Mapping[str, str], settings: Settings) -> dict[str, date | None]:
    """The programs that a run works on, each with the run's last day if it has partitions. One that names
    neither a partition nor a program works on all.
    """
    first = tags.get("dagster/asset_partition_range_start") or tags.get("dagster/partition", "")
    last = tags.get("dagster/asset_partition_range_end", first)
    programs, ends = list(settings.programs), [key.partition("|")[2] for key in (first, last)]
    if set(ends) <= set(programs):
        day = date.fromisoformat(last.partition("|")[0])
        return dict.fromkeys(programs[programs.index(ends[0]) : programs.index(ends[1]) + 1], day)
    if first or PROGRAM_TAG in tags:
        return {tags[PROGRAM_TAG]: None} if tags.get(PROGRAM_TAG) in programs else {}
    return dict.fromkeys(programs)


def outcomes_of(tags: Mapping[str, str], has_failed: bool, settings: Settings) -> dict[str, bool]:
    """For each program of a run that has ended, whether the run failed on it."""
    programs = reach_of(tags, settings)
    failed = tags[FAILED_TAG].split(",") if FAILED_TAG in tags else programs if has_failed else ()
    return {program: program in failed for program in programs}
