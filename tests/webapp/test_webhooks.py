import base64
import hmac
import json

import pytest
from django.utils import timezone

from tests.webapp.calls import error_code
from tests.webapp.receivers import receiving
from webapp.webhooks.models import Delivery, Webhook
from webapp.webhooks.sending import PAUSES_S, send_due

ORIGINS = "/api/v1/server/webhook-origins"


@pytest.fixture
def receiver(admin):
    with receiving() as own:
        own.allowed = admin.post(ORIGINS, {"origin": f"{own.url}/any/path"}, "json").json()
        own.webhook = admin.do("webhooks", url=f"{own.url}/hook?key=1")
        yield own


def send(later=False):
    if later:
        Delivery.objects.exclude(due_at=None).update(due_at=timezone.now())
    for webhook in Webhook.objects.all():
        send_due(webhook)


def test_results_and_decisions_arrive_signed(admin, receiver, placed):
    photo = placed()
    admin.decide(photo, rank=2)
    send()
    finished, decided = (json.loads(post.body) for post in receiver.posts)
    assert (finished["type"], finished["data"]["result"]) == ("photo.finished", photo["result"])
    assert (decided["type"], decided["data"]["pose"]["x"]) == ("photo.decided", 100)
    key = base64.b64decode(receiver.webhook["secret"].removeprefix("whsec_"))
    for post in receiver.posts:
        signed = "{webhook-id}.{webhook-timestamp}.".format_map(post.headers).encode() + post.body
        signature = base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
        assert (post.path, post.headers["webhook-signature"]) == ("/hook?key=1", f"v1,{signature}")
    assert "whsec_" not in json.dumps([admin.ask("webhooks"), admin.ask("audit")])


def test_a_webhook_hears_only_its_own_events_and_project(admin, receiver, placed, outsider):
    Webhook.objects.update(events=["photo.decided"])
    other = outsider.get("/api/v1/projects").json()["projects"][0]["id"]
    outsider.post(f"/api/v1/projects/{other}/webhooks", {"url": receiver.url}, "json")
    admin.decide(placed(), rank=1)
    send()
    assert Webhook.objects.count() == 2
    assert [json.loads(post.body)["type"] for post in receiver.posts] == ["photo.decided"]


def test_a_message_is_sent_again_later_under_one_id_and_follows_no_redirect(receiver, placed):
    receiver.statuses += [500, 307]
    placed()
    send()
    send()
    assert len(receiver.posts) == 1
    for _ in range(3):
        send(later=True)
    assert [post.path for post in receiver.posts] == ["/hook?key=1"] * 3
    assert len({post.headers["webhook-id"] for post in receiver.posts}) == 1
    assert Delivery.objects.get().state == "delivered"


def test_it_is_given_up_at_last_and_an_admin_can_send_it_again(admin, receiver):
    path = f"webhooks/{receiver.webhook['id']}"
    receiver.statuses += [503] * (len(PAUSES_S) + 1)
    admin.do(f"{path}/ping")
    for _ in range(len(PAUSES_S) + 3):
        send(later=True)
    (delivery,) = admin.ask(f"{path}/deliveries")["deliveries"]
    assert (delivery["state"], delivery["problem"]) == ("failed", "It answered 503.")
    assert admin.do(f"{path}/retry") == {"queued": 1}
    send()
    assert admin.ask("webhooks")["webhooks"][0]["delivered"] == 1


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda url: url.replace("127.0.0.1", "localhost"), 4103),
        (lambda url: url.replace("http", "https"), 4103),
        (lambda url: url.rpartition(":")[0], 4103),
        (lambda url: f"{url}@localhost/", 4100),
        (lambda url: url.replace("http", "ftp"), 4100),
        (lambda url: f"{url}9999", 4100),
    ],
)
def test_only_an_allowed_address_can_be_given(admin, receiver, change, code):
    assert error_code(admin.send("webhooks", url=change(receiver.url))) == code


def test_nothing_more_goes_to_an_address_that_is_no_longer_allowed(admin, receiver, placed):
    placed()
    admin.delete(f"{ORIGINS}/{receiver.allowed['id']}")
    send()
    assert receiver.posts == []
    assert "may not go to" in admin.ask("webhooks")["webhooks"][0]["problem"]


def test_a_webhook_goes_when_its_maker_is_no_longer_an_admin(admin, receiver, join):
    join("dee", "admin").do("members", username="ana", role="viewer")
    assert not Webhook.objects.exists()
