"""A day that is shared between machines comes out as on one, whatever becomes of the workers."""

import base64

import pytest

from recon_assets.pipeline import errands, intake, spread_shards
from recon_assets.storage import parts
from recon_home.snapshot import Snapshot
from recon_schemas.errors import UsageError
from tests.pipeline.test_shards import results, tangled
from tests.production.deployments import PATIENCE, background, kill_group
from tests.servers import free_port, wait_until
from tests.stories import Story

SHARED = "shards = 4\ndeployment.machines_per_day = 2"
KINDS = {intake.FILE_ERRAND: intake.read_for_a_run, spread_shards.SHARDS_ERRAND: spread_shards.work_on_shards}
CARD = "4111111111111111"


def a_day(path, top):
    story = tangled(path, top)
    story.post(2, "typed", "-4.00", description=f"Card {CARD}")
    return story


@pytest.fixture(autouse=True)
def every_file_is_large(monkeypatch):
    monkeypatch.setattr(intake, "BATCH_BYTES", 300)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return results(a_day(tmp_path_factory.mktemp("alone"), "").run(2))


def with_a_worker(story, monkeypatch, before=lambda errand: None):
    """Runs with a worker that takes each errand at once. Gives what the worker said of each."""
    said = []

    def send(task, queue, name):
        before(errands.Errand(story.home, name))
        said.append(errands.run_errand(story.home, name, KINDS).partition(f"{name} ")[2])
        return True

    monkeypatch.setattr(errands, "send_task", send)
    story.run(2)
    return said


def test_a_worker_reads_matches_and_stores_its_share_and_is_sent_no_card_number(alone, tmp_path, monkeypatch):
    for module in (parts, spread_shards):
        monkeypatch.setattr(module, "PART_ROWS", 2)
    monkeypatch.setattr(parts, "_MAX_PART_ROWS", 3)
    monkeypatch.setenv("TIEOUT_CARD_KEY", "c" * 32)
    story, orders = a_day(tmp_path / "shared", SHARED), []

    said = with_a_worker(story, monkeypatch, lambda errand: orders.append(errand.read("order")))

    assert (results(story), set(said)) == (alone, {"is done."})
    assert {order["order"].get("job", "-")[-1] for order in orders} >= {"-", "ApplyRules", "NotYetDue", "RollForward"}
    plans = [plan for order in orders for piles in order["order"].get("plans", ()) for plan in piles]
    assert plans and not any(CARD.encode() in base64.b64decode(plan) for plan in plans)
    assert story.home.lake.names(errands.SCRATCH) == set()

    monkeypatch.undo()
    for module in (parts, spread_shards):
        monkeypatch.setattr(module, "PART_ROWS", 2)
    monkeypatch.setattr(parts, "_MAX_PART_ROWS", 3)
    monkeypatch.setenv("TIEOUT_CARD_KEY", "c" * 32)
    monkeypatch.setenv("TIEOUT_BROKER_URL", f"redis://127.0.0.1:{free_port()}")
    without_a_broker = a_day(tmp_path / "no broker", SHARED).run(2)
    assert Snapshot.open(without_a_broker.home.lake, "acme").days == Snapshot.open(story.home.lake, "acme").days


def test_a_worker_does_nothing_for_an_altered_order_or_a_strange_message(alone, tmp_path, monkeypatch):
    story = a_day(tmp_path, SHARED)

    def alter(errand):
        story.home.lake.write(errand.path("order"), story.home.lake.read(errand.path("order")) + b" ")

    said = with_a_worker(story, monkeypatch, alter)

    assert said and all(each.startswith("is over, or is from another") for each in said)
    assert results(story) == alone
    assert all("dropped" in errands.run_errand(story.home, name, KINDS) for name in ("../acme/1", {"a": 1}))


@pytest.mark.slow
def test_a_worker_that_is_killed_at_work_changes_nothing(alone, tmp_path, redis_url, monkeypatch):
    monkeypatch.setenv("TIEOUT_BROKER_URL", redis_url)
    story, send, fates = a_day(tmp_path, SHARED).land(2), errands.send_task, []

    def send_and_watch(task, queue, name):
        errand = errands.Errand(story.home, name)
        assert send(task, queue, name)
        if "killed" in fates:
            return True
        if errand.read("order")["kind"] == spread_shards.SHARDS_ERRAND and "shards" in fates:
            wait_until(lambda: errand.is_under_way, "the worker to begin", PATIENCE, 0.002)
            kill_group(worker)
            fates.append("killed")
        else:
            wait_until(lambda: errand.read("answer"), "the worker's answer", PATIENCE)
            fates.append(errand.read("order")["kind"])
        return True

    monkeypatch.setattr(errands, "send_task", send_and_watch)
    with background(story.path, "up", "--worker") as worker:
        story.run()

    assert (results(story), fates) == (alone, ["file", "shards", "killed"])


def test_share_shards_is_refused_with_the_step_to_take(tmp_path):
    with pytest.raises(UsageError, match=r"delete that line.*machines_per_day"):
        Story(tmp_path, top="share_shards = true").run()
