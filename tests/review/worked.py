"""A week of one program, with breaks, a correction, decisions and delivered webhooks."""

from recon_assets.pipeline.runner import lock_program
from tests.stories import Story, november
from webhook_assets.announce import announce
from webhook_assets.delivery.endpoints import add_endpoint
from webhook_assets.delivery.receiver import listening
from webhook_assets.delivery.running import deliver_until_idle

CARD_NUMBER = "4111111111111111"
ARN, OTHER_ARN, THIRD_ARN, TIP_ARN = (f"7400000000000000000000{n}" for n in range(1, 5))
MARKUP = "<script>alert(1)</script>"
FORMULA = '=HYPERLINK("x")'
SECRET = "whsec_c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0"


def work(path):
    story = Story(path)
    story.post(2, "0001", "-10.00", arn=ARN, description=f"{FORMULA} {CARD_NUMBER} \x1b[2J")
    story.clear(2, "r1", "-10.00", arn=ARN, interchange="0.15")
    story.post(2, "twice", "-10.00", arn=ARN)
    story.post(2, "lost", "-20.00", arn=OTHER_ARN)
    story.clear(2, MARKUP, "-20.00", arn=THIRD_ARN, card_number=CARD_NUMBER)
    story.post(3, "meal", "-30.00", arn=TIP_ARN)
    story.clear(3, "r3", "-31.00", arn=TIP_ARN)
    story.post(3, "pay1", "100.00", "ach", "b2", settlement_group_id="G1")
    story.post(3, "pay2", "50.00", "ach", "b2", settlement_group_id="G1")
    story.enter(4, "e1", "150.00", "G1")
    story.post(4, "fee", "-2.00", "program", "b2")
    story.post(5, "wire", "70.00", "wire")
    story.enter(5, "e2", "69.00")
    story.land(9)

    with listening(SECRET) as receiver:
        url = f"http://127.0.0.1:{receiver.server_address[1]}/hooks?token=hush"
        add_endpoint(story.home, "acme", url, allow_private=True, secret=SECRET)
        _run(story, "run-1")
        story.write("transactions", 4, [story.rows["transactions", 4][0] | {"amount": "-3.00"}], "_v2")
        _run(story, "run-2")
        entry = story.decide(
            "write_off", break_id="acme:AMOUNT_MISMATCH:meal", amount_minor=-100, effective_date=november(9)
        )
        story.decide("approve", "approver", decision=entry.id)
        _run(story, "run-3")
        deliver_until_idle(story.home)
    return path


def _run(story, run_id):
    with lock_program(story.home, "acme", run_id) as runner:
        runner.take_in()
        runner.update(runner.plan())
    announce(story.home, "acme")
