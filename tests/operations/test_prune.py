"""What `tieout prune` drops, and that nobody misses it."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import dagster as dg
import pytest
import sqlalchemy as sa

from recon_assets.defs.instance import open_instance
from recon_assets.defs.internals import EventLog
from recon_assets.defs.pruning import prune_dagster
from recon_assets.pipeline.errands import SCRATCH
from recon_assets.pipeline.runner import lock_program
from recon_assets.review.history import History
from recon_assets.review.restatements import restatements
from recon_assets.storage import pruning
from recon_assets.storage.pruning import prune_program
from recon_home.folders import LocalFolder
from tests.record.books import Books
from tests.record.conftest import copy_of
from tests.stories import november
from tests.webhooks.homes import make_home
from tests.webhooks.partner import Partner, open_breaks, status_of
from webhook_assets.defs.announced import Announcements
from webhook_assets.delivery.endpoints import pause_endpoint, resume_endpoint
from webhook_assets.delivery.history import event_history
from webhook_assets.delivery.pruning import prune_deliveries
from webhook_assets.delivery.resend import replay, resend_event
from webhook_assets.delivery.running import deliver_until_idle
from webhook_assets.tables import attempts

EVERYTHING = ("prune", "--history-days", 0, "--delete")


@pytest.fixture(scope="module")
def corrected(tmp_path_factory):
    """Monday to Wednesday, with Tuesday's clearing corrected twice. Only the first version was announced."""
    books = Books(tmp_path_factory.mktemp("prune") / "home")
    books.post(3, "t2", "-30.00", arn="A2")
    books.clear(3, "r2", "-31.00", arn="A2")
    books.run(4).news()
    books.correct("_v2", "-32.00")
    books.run().correct("_v3", "-33.00")
    return books.run()


@pytest.fixture
def books(corrected, tmp_path):
    return copy_of(corrected, tmp_path / "home")


def stored(books):
    return books.home.lake.names("_store")


def told(books):
    """All that people are told of the current days and of their past, but for when it was pruned."""
    past = list(restatements(History.open(books.home, "acme"), november(2), november(4)))
    for each in past:
        each["replaces"] = {name: value for name, value in each["replaces"].items() if "pruned" not in name}
    return books.head.days, past, books.tieout("trace", "r2").stdout


def needs_no_work(books):
    work = []
    with lock_program(books.home, "acme", progress=work.append) as runner:
        runner.sweep(everything=True)
        runner.take_in()
        runner.update(runner.plan())
        runner.require_nothing_lost()
    return all(line.startswith("reading ") for line in work)  # A copied home's files are hashed again.


def test_nothing_goes_unless_it_is_asked_for_and_old_enough(books):
    before = stored(books)

    assert "would drop 0 " not in (dry := books.tieout("prune", "--history-days", 0).stdout)
    assert "dropped 0 stored files" in books.tieout("prune", "--delete").stdout
    assert "dropped 0 stored files" in books.tieout("prune", "--history-days", 1, "--delete").stdout
    assert stored(books) == before

    assert books.tieout(*EVERYTHING).stdout == dry.replace("would drop", "dropped")
    assert f"drop {len(before - stored(books))} stored files" in dry
    assert "dropped 0 stored files (0.0 MB), 0 results and the bulk of 0 " in books.tieout(*EVERYTHING).stdout


def test_no_figure_restatement_trace_or_webhook_differs_afterwards(books, corrected, tmp_path):
    before, unpruned = told(books), copy_of(corrected, tmp_path / "unpruned")
    books.tieout(*EVERYTHING)

    assert told(books) == before and needs_no_work(books)
    books.tieout("verify")
    books.tieout("audit", "--program", "acme", "--output", tmp_path / "pack")
    assert "matches" in json.loads((tmp_path / "pack/restatements.json").read_text())[0]["replaces"]["pruned"]
    assert [each["changes"] for each in books.restated()] == [each["changes"] for each in unpruned.restated()] != []

    (books.path / "lake/_store/home.json").unlink()  # The lake is then known by its contents.
    for each in (books, unpruned):
        each.correct("_v4", "-31.00")
        each.run(5)
    assert books.head.days == unpruned.head.days
    books.tieout("verify")


def test_what_a_pruned_version_keeps_is_still_verified_and_what_it_dropped_is_not_lost(books):
    books.tieout(*EVERYTHING)
    first = History.open(books.home, "acme").versions[november(3)][0]["tables"]
    books.home.lake.delete(first["fbo_proof"][0])

    assert first["fbo_proof"][0] in books.tieout("verify", status=1).stdout
    with lock_program(books.home, "acme") as runner:
        assert runner.lost_parts() == first["fbo_proof"]


def test_signed_days_and_the_trial_of_held_changes_stay(books):
    books.close(3)
    signed = books.head.days[november(3)].tables
    books.correct("_v4", "-34.00")
    books.run().correct("_v5", "-35.00")
    books.run()
    assert "dropped 0 stored files" not in books.tieout("prune", "--delete").stdout  # The trial of _v4.

    books.agree("close", "let-in")
    books.tieout(*EVERYTHING)
    assert ("AMOUNT_MISMATCH", "t2", "-5.00") in books.run().breaks()
    books.tieout(*EVERYTHING)
    assert stored(books) >= {path for paths in signed.values() for path in paths} and needs_no_work(books)
    books.tieout("verify")


def test_rows_read_under_a_mistaken_layout_come_back_after_a_prune(story):
    story.post(2, "t1", "-12.00", arn="A1")
    story.clear(2, "r1", "-12.00", arn="A1")
    right = story.run(2).matches()
    story.configure('[[programs.acme.layouts.network]]\ncolumns = { arn = "card_id" }')
    assert story.run().matches() != right
    story.file("network", 2).unlink()
    assert prune_program(story.run().home, "acme", datetime.now(UTC), delete=True).files

    story.configure()
    assert story.run().matches() == right


@pytest.mark.parametrize("steps", [2, 9, -1])
def test_a_prune_that_is_killed_leaves_a_sound_home_and_the_next_ends_the_work(books, monkeypatch, steps):
    """While it thins versions, while it drops results, and before its last file."""
    whole = prune_program(books.home, "acme", datetime.now(UTC), delete=False)
    left = iter(range(steps % (whole.versions + whole.results + whole.files)))
    before, in_steps = stored(books), pruning._in_steps
    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr(pruning, "_AT_ONCE", 1)
        patch.setattr(pruning, "_in_steps", lambda things, _: in_steps(things, lambda: next(left)))
        prune_program(books.home, "acme", datetime.now(UTC), delete=True)

    books.tieout("verify")
    books.tieout(*EVERYTHING)
    assert len(before - stored(books)) == whole.files and needs_no_work(books)


def test_a_prune_waits_for_a_run_and_keeps_what_that_run_made(books):
    books.land(5)
    with ThreadPoolExecutor(1) as thread:
        with lock_program(books.home, "acme") as runner:
            runner.take_in()
            runner.compute(plan := runner.plan())
            pruned = thread.submit(prune_program, books.home, "acme", datetime.now(UTC), delete=True)
            runner.update(plan)
            assert not pruned.done()
        assert pruned.result().files
    assert needs_no_work(books)


def test_a_database_that_is_behind_the_lake_prunes_nothing(books):
    with books.home.database.begin() as connection:
        connection.exec_driver_sql("delete from day_versions where id = (select max(id) from day_versions)")
    before = stored(books)

    assert "RUN_NEEDED" in books.tieout(*EVERYTHING, status=2).stderr and stored(books) == before


def test_the_parts_of_a_lost_database_and_files_that_are_not_parts_stay(books):
    lake = LocalFolder(books.path / "lake")
    for name in ("_attachments/acme/a.sealed", "_store/acme/damaged/a.bad", f"_store/acme/.{'0' * 32}.tmp"):
        lake.write(name, b"")
    books.home.database.dispose()
    shutil.rmtree(books.path / "state")
    books.tieout("rebuild", "--yes", "--reason", "No backup.", "--as", "admin")
    books.run()
    unneeded = {f"_store/acme/ids-polars-0.1/{'0' * 64}-{'0' * 64}.arrow", f"{SCRATCH}/acme/a/shard"}
    for name in unneeded:
        lake.write(name, b"")
    before = set(lake.root.rglob("*"))
    books.tieout(*EVERYTHING)

    assert before - set(lake.root.rglob("*")) == {lake.root / name for name in unneeded}


def test_only_batches_that_were_wholly_delivered_go_and_they_still_show_as_delivered(any_database, tmp_path):
    with make_home(tmp_path / "home", retry_seconds=[]) as home, Partner() as partner:
        good, bad, paused = (partner.subscribe(home, *each) for each in (("good", 204), ("bad", 500), ("paused", 204)))
        pause_endpoint(home, paused["id"])
        open_breaks(home, 3)
        deliver_until_idle(home)
        resend_event(home, partner.subscribe(home, "later")["id"], partner.got["good"][0].id)
        deliver_until_idle(home)
        open_breaks(home, 4)
        replay(home, bad["id"], datetime.now(UTC).replace(year=2020))
        began, event = datetime.fromtimestamp(partner.got["good"][0].at - 1, UTC), partner.got["good"][0].id

        def shown():
            with home.database.connect() as connection:
                counts = Announcements(connection, "acme").of_days([november(2)])
            states = sorted((each["endpoint_id"], each["state"]) for each in event_history(home, event)["deliveries"])
            return counts, states, [status_of(home, each)["depth"] for each in (good, bad, paused)]

        before = shown()
        assert prune_deliveries(home, "acme", began, delete=True) == 0
        assert [prune_deliveries(home, "acme", datetime.now(UTC), delete=each) for each in (0, 1, 1)] == [3, 3, 0]
        assert shown() == before
        with home.database.connect() as connection:
            assert good["id"] not in set(connection.scalars(sa.select(attempts.c.endpoint_id)))

        resume_endpoint(home, paused["id"])
        deliver_until_idle(home)
        assert len(partner.got["good"]) == len(partner.got["paused"]) == 4
        assert replay(home, good["id"], began.replace(year=2020)) == 4


def test_dagster_keeps_what_its_grid_shows_and_other_locations_runs(any_database, story):
    asset, check = dg.AssetKey("breaks"), dg.AssetCheckKey(dg.AssetKey("breaks"), "none_open")
    with open_instance(story.home) as instance:

        def run(job, status, *days):
            run = instance.add_run(dg.DagsterRun(job, status=dg.DagsterRunStatus[status]))
            log = EventLog(instance, run, "step")
            log.materialize(
                [dg.AssetMaterialization(asset, partition=day, tags={"dagster/code_version": "1"}) for day in days]
            )
            log.record_checks(check, {day: dg.AssetCheckResult(passed=True) for day in days})
            instance.report_engine_event("A line of its log.", run)
            instance.report_dagster_event(dg.DagsterEvent("STEP_START", job, step_key="step"), run.run_id)
            return run.run_id

        replaced, theirs, going = (
            run("reconcile", "SUCCESS", "1"),
            run("theirs", "SUCCESS", "1"),
            run("reconcile", "STARTED", "1"),
        )
        half_shown, _ = run("reconcile", "SUCCESS", "1", "2"), run("reconcile", "SUCCESS", "2")
        for rows in range(3):
            instance.report_runless_asset_event(dg.AssetMaterialization("ledger", metadata={"rows": rows}))

        def grid():
            checks = instance.event_log_storage.get_asset_check_partition_info([check])
            return sorted(checks, key=lambda info: info.partition_key), EventLog(instance).newest_ids(asset, ["1", "2"])

        def prune(before, delete):
            return prune_dagster(story.home, ["ledger"], before, delete=delete)

        shown = grid()
        assert prune(datetime.now(UTC).replace(year=2020), True) == (0, 0)
        assert prune(datetime.now(UTC), False) == prune(datetime.now(UTC), True) == (12, 1)
        assert prune(datetime.now(UTC), True) == (0, 0)

        assert grid() == shown and len(shown[0]) == 2
        assert [len(instance.all_logs(each)) for each in (replaced, theirs, going, half_shown)] == [0, 4, 4, 2]
        assert [instance.has_run(each) for each in (replaced, half_shown)] == [False, True]
        assert len(instance.fetch_materializations(dg.AssetKey("ledger"), 9).records) == 1
