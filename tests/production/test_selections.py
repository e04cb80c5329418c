"""Whatever is selected in Dagster, in whatever order, the results are those of a plain run."""

import shutil
import subprocess
import sys

import dagster as dg
import pytest

from recon_assets.defs.instance import open_instance
from recon_assets.defs.internals import EventLog
from recon_assets.defs.run_tags import settings_digest
from recon_assets.pipeline import reconcile
from recon_assets.simulator import Scenario, simulate
from recon_home.home import Home
from tests.commands import Commands
from tests.production.deployments import results
from tieout.definitions import build
from webhook_assets.announce import is_announced

PROGRAMS = ("acme", "bolt")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    home = tmp_path_factory.mktemp("plain")
    (home / "tieout.toml").write_text("settle_seconds = 0\n")
    for seed, program in enumerate(PROGRAMS):
        simulate(home, Scenario(program=program, seed=seed, days=3, ends=True))
        reconcile(Home(home), program)
    return home


@pytest.fixture
def home(plain, tmp_path):
    shutil.copytree(plain / "landing", tmp_path / "landing")
    shutil.copy(plain / "tieout.toml", tmp_path)
    return Home(tmp_path)


def job_of(home, selection):
    job = dg.define_asset_job("chosen", selection)
    return dg.Definitions.merge(build(home, Scenario(days=3).last), dg.Definitions(jobs=[job])).resolve_job_def(
        "chosen"
    )


def launch(job, instance, first, last=None, **tags):
    ends = {"start": first, "end": last or first}
    tags |= {f"dagster/asset_partition_range_{end}": f"2026-11-{key}" for end, key in ends.items()}
    return job.execute_in_process(instance=instance, tags=tags, raise_on_error=False)


def shown(instance, asset):
    return {key.removeprefix("2026-11-") for key in instance.get_materialized_partitions(dg.AssetKey(asset))}


def test_a_new_home_is_opened_by_several_processes_at_once(home):
    script = """
import sys
from recon_assets.defs.instance import open_instance
from recon_home.home import Home
home = Home(sys.argv[1])
home.database, print(flush=True), input()
open_instance(home).dispose()
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    processes = [subprocess.Popen([sys.executable, "-c", script, home.path], bufsize=0, **pipes) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")

    assert [(process.communicate()[1].decode(), process.returncode) for process in processes] == [("", 0)] * 3


def test_runs_of_different_assets_and_days_out_of_order(home, plain):
    runs = [("breaks", "04|acme"), ("matches", "03|acme", "04|bolt"), ("controls", "02|bolt", "04|bolt")]
    with open_instance(home) as instance:
        for asset, *keys in runs:
            assert launch(job_of(home, dg.AssetSelection.assets(asset)), instance, *keys).success

        assert all(results(home.path, program) == results(plain, program) for program in PROGRAMS)
        for asset in ("transactions", "open_items", "fbo_proof", "breaks"):
            assert shown(instance, asset) == {f"0{day}|{program}" for day in (2, 3, 4) for program in PROGRAMS}


@pytest.mark.parametrize(
    ("selection", "announces"),
    [(dg.AssetSelection.checks_for_assets("fbo_proof"), False), (dg.AssetSelection.assets("webhook_events"), True)],
    ids=["a check", "the events"],
)
def test_the_end_of_the_graph_alone_brings_the_rest_up_to_date(home, plain, selection, announces):
    with open_instance(home) as instance:
        assert launch(job_of(home, selection), instance, "04|acme").success

        assert results(home.path) == results(plain)
        assert shown(instance, "breaks") == {"02|acme", "03|acme", "04|acme"}
        assert is_announced(home, "acme") == announces
        assert shown(instance, "webhook_events") == (shown(instance, "breaks") if announces else set())


def test_a_program_that_fails_does_not_stop_the_other_in_its_run(home, plain):
    home.require_one_record()
    home.lake.write("_store/acme/head.json", b'{"format": 99}')
    with open_instance(home) as instance:
        job = job_of(home, dg.AssetSelection.assets("breaks").upstream())

        assert not launch(job, instance, "04|acme", "04|bolt").success
        assert results(home.path, "bolt") == results(plain, "bolt")
        assert shown(instance, "breaks") == {"02|bolt", "03|bolt", "04|bolt"}


def test_a_worker_with_other_settings_refuses_the_run(home):
    with open_instance(home) as instance:
        run = launch(job_of(home, dg.AssetSelection.assets("breaks")), instance, "04|acme", **{"tieout/settings": "x"})

    assert (run.success, results(home.path)) == (False, None)


def test_a_worker_that_does_not_know_a_programs_new_name_has_other_settings(home):
    renamed = home.settings.model_copy(update={"renamed": {"acme": "apex"}})

    assert settings_digest(renamed) != settings_digest(home.settings)


def test_a_break_about_no_day_fails_the_newest_days_check_for_as_long_as_it_stands(story):
    def failed_days(status):
        Commands(story.path)("run", status=status)
        with open_instance(story.home) as instance:
            states = EventLog(instance).check_states(dg.AssetCheckKey(dg.AssetKey("breaks"), "no_other_breaks"))
        return [key for key, state in states.items() if state.status == "FAILED"]

    stray = story.land(2).write("network", 33, [])
    assert failed_days(status=3) == ["2026-11-02|acme"]

    story.land(3)
    assert failed_days(status=3) == ["2026-11-03|acme"]

    stray.unlink()
    assert failed_days(status=0) == []
