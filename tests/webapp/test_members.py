import pytest
from django.utils import timezone
from rest_framework.test import APIClient

from tests.webapp.processes import PASSWORD
from webapp.audit import services as audit
from webapp.audit.models import Event
from webapp.projects.models import Invitation

FORM = {"username": "dee", "password1": PASSWORD, "password2": PASSWORD}


def roles(admin):
    return {each["username"]: each["role"] for each in admin.ask("members")["members"]}


def test_a_member_is_added_and_removed(admin, outsider):
    admin.do("members", username="EVE", role="viewer")
    assert outsider.get(admin.api).status_code == 200
    admin.do(f"members/{outsider.user.pk}", "delete")
    assert outsider.get(admin.api).status_code == 404
    assert b"no account named zed" in admin.send("members", username="zed", role="admin").content


def test_the_last_admin_cannot_leave_or_step_down(admin):
    assert admin.send(f"members/{admin.user.pk}", "delete").status_code == 409
    assert admin.send("members", username="ana", role="operator").status_code == 409
    assert roles(admin) == {"ana": "admin"}


def test_an_invitation_makes_one_account_with_its_role(admin):
    link, visitor = admin.do("invitations", name="Dee", role="reviewer")["link"], APIClient()
    assert b"Join Quarry" in visitor.get(link).content
    assert visitor.post(link, FORM | {"password2": "other"}).status_code == 200
    assert visitor.post(link, FORM).url == f"{admin.pages}/"
    assert APIClient().post(link, FORM | {"username": "fay"}).status_code == 404
    assert roles(admin) == {"ana": "admin", "dee": "reviewer"}


def test_a_member_who_opens_an_invitation_keeps_their_role_and_leaves_it_good(admin, outsider):
    link = admin.do("invitations", name="Eve", role="viewer")["link"]
    admin.post(link)
    outsider.post(link)
    assert roles(admin) == {"ana": "admin", "eve": "viewer"}


@pytest.mark.parametrize("ending", ["revoked", "lapsed", "its admin left", "project deleted"])
def test_an_invitation_ends(admin, join, ending):
    other = join("ben", "admin")
    invitation = other.do("invitations", name="Dee", role="admin")
    assert invitation["link"].split("/")[-1] not in str(Invitation.objects.values())
    if ending == "revoked":
        admin.do(f"invitations/{invitation['id']}", "delete")
    elif ending == "lapsed":
        Invitation.objects.update(expires_at=timezone.now())
    elif ending == "its admin left":
        admin.do("members", username="ben", role="viewer")
    else:
        admin.delete(admin.api)
    assert APIClient().post(invitation["link"], FORM).status_code == 404


def test_a_reviewer_who_leaves_gives_their_photos_back(admin, reviewer, placed):
    placed()
    admin.do("assign", to=[reviewer.user.pk])
    reviewer.do("queue")
    admin.do(f"members/{reviewer.user.pk}", "delete")
    assert len(admin.do("queue")["photos"]) == 1


def test_the_audit_log_is_searched_by_words_and_dates_and_paged(
    admin, reviewer, placed, monkeypatch
):
    reviewer.decide(placed(name="pump_1.jpg"), "flagged", reason="weather", note="100% fog")
    admin.decide(placed(name="pump21.jpg"), rank=1)

    def found(**query):
        return [(each["user"], each["action"]) for each in admin.ask("audit", **query)["events"]]

    assert found(text="PUMP") == [("ana", "accepted"), ("cai", "flagged")]
    assert found(text="cai pump") == found(text="p_1") == found(text="%") == [("cai", "flagged")]
    assert found(until="2020-01-01") == []
    everything = found(since="2020-01-01")
    monkeypatch.setattr(audit, "PAGE_SIZE", 3)
    assert found() + found(before=admin.ask("audit")["before"]) == everything
    assert b"YYYY-MM-DD" in admin.get(f"{admin.pages}/audit?since=soon").content


def test_the_audit_log_cannot_be_changed(project):
    for change in (Event.objects.all().delete, Event.objects.get().delete, Event.objects.update):
        with pytest.raises(TypeError, match="append-only"):
            change()
