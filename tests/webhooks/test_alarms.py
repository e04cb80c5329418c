import json

import pytest

from tests.webhooks.homes import a_break, reconcile
from tests.webhooks.partner import open_breaks
from webhook_assets.announce import announce
from webhook_assets.delivery.endpoints import pause_endpoint, resume_endpoint
from webhook_assets.delivery.logs import open_log
from webhook_assets.delivery.resend import discard
from webhook_assets.delivery.running import deliver_until_idle
from webhook_assets.delivery.status import delivery_status
from webhook_assets.delivery.upkeep import keep_up


@pytest.fixture
def slack(partner, monkeypatch):
    """Gives the lines that Slack has been told since the last call. Looking twice must not tell it twice."""
    monkeypatch.setenv("TIEOUT_SLACK_URL", partner.url("slack-token"))

    def told(home):
        for _ in range(2):
            keep_up(home, open_log())
        messages = partner.got.pop("slack-token", [])
        return [line for message in messages for line in json.loads(message.body)["text"].splitlines()]

    return told


def test_an_overdue_event(any_database, homes, partner, slack):
    endpoint = partner.subscribe(homes())
    open_breaks(homes(), 1)
    assert slack(homes()) == []

    home, text = homes(overdue_minutes=0), f"acme: endpoint {endpoint['id']} has an event due for over 0 minutes."
    assert slack(home) == [f"Alarm: {text}"] and delivery_status(home)["alarms"] == [text]
    deliver_until_idle(home)
    assert slack(home) == [f"Cleared: {text}"] and delivery_status(home)["alarms"] == []


def test_a_dead_letter_and_a_pause(homes, partner, slack):
    home = homes(retry_seconds=[])
    endpoint = partner.subscribe(home, answer=500)["id"]
    open_breaks(home, 2)
    deliver_until_idle(home)
    pause_endpoint(home, endpoint)
    texts = [f"acme: endpoint {endpoint} {text}." for text in ("has dead letters", "is paused: an operator paused it")]

    assert slack(home) == [f"Alarm: {text}" for text in texts]
    assert discard(home, endpoint) == 2
    resume_endpoint(home, endpoint)
    assert slack(home) == [f"Cleared: {text}" for text in texts]


def test_a_missing_file_and_a_shortfall(home, slack):
    trouble = [a_break("USD", code="FBO_SHORTFALL"), a_break("fbo/<!channel>", code="FILE_MISSING"), a_break("txn")]
    texts = ["acme: the FBO account is short in USD.", "acme: the file fbo/&lt;!channel&gt; is missing."]
    for day, breaks, word in ((2, trouble, "Alarm"), (3, trouble, None), (4, [], "Cleared")):
        reconcile(home, day, breaks)
        announce(home, "acme")
        assert slack(home) == [f"{word}: {text}" for text in texts if word]


def test_an_alarm_waits_until_slack_takes_it_and_the_url_is_not_logged(home, partner, slack, capsys):
    pause_endpoint(home, partner.subscribe(home)["id"])
    partner.answers["slack-token"] = 500
    refused = slack(home)
    partner.answers["slack-token"] = 200

    assert slack(home) == refused[:1] != []
    logs = capsys.readouterr().err
    assert "Slack was not told" in logs and "slack-token" not in logs
