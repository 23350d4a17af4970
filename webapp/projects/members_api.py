from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import reverse
from rest_framework import serializers
from rest_framework.response import Response

from webapp.accounts.services import find_user
from webapp.errors import NotFound
from webapp.projects import members
from webapp.projects.models import NAME_CHARS, Can, Invitation, Project, Role
from webapp.routing import Call, created, endpoint
from webapp.shapes import Shape


class Member(Shape):
    username = serializers.CharField(max_length=150)
    role = serializers.ChoiceField(Role.values)


class NewInvitation(Shape):
    name = serializers.CharField(max_length=NAME_CHARS)
    role = serializers.ChoiceField(Role.values)


class Acceptance(Shape):
    link = serializers.CharField(max_length=1000, help_text="The invitation, or its last part.")


def members_json(project: Project) -> list[dict[str, Any]]:
    rows = project.memberships.select_related("user").order_by("user__username")
    return [{"id": row.user_id, "username": row.user.username, "role": row.role} for row in rows]


@endpoint("GET", Can.VIEW)
def list_members(call: Call) -> dict[str, Any]:
    return {"members": members_json(call.project)}


@endpoint("POST", Can.MANAGE, Member)
def set_member(call: Call) -> dict[str, Any]:
    user, role = find_user(call.data["username"]), call.data["role"]
    members.set_member(call.project, user, role)
    call.record("set a role", f"{user} as {role}")
    return {"id": user.pk, "username": user.username, "role": role}


@endpoint("DELETE", Can.MANAGE)
def remove_member(call: Call, user_id: int) -> None:
    membership = get_object_or_404(call.project.memberships, user_id=user_id)
    members.remove_member(membership)
    call.record("removed a member", membership.user.username)


@endpoint("GET", Can.MANAGE)
def list_invitations(call: Call) -> dict[str, Any]:
    invitations = members.open_invitations().filter(project=call.project)
    return {"invitations": list(map(_invitation_json, invitations))}


@endpoint("POST", Can.MANAGE, NewInvitation)
def invite(call: Call) -> Response:
    invitation, token = members.invite(call.project, call.user, **call.data)
    call.record("invited", str(invitation))
    return created(_invitation_json(invitation) | {"link": reverse("join", args=[token])})


@endpoint("DELETE", Can.MANAGE)
def revoke_invitation(call: Call, invitation_id: int) -> None:
    invitation = get_object_or_404(call.project.invitations, pk=invitation_id)
    call.record("revoked an invitation", str(invitation))
    invitation.delete()


@endpoint("POST", None, Acceptance)
def accept_invitation(call: Call) -> dict[str, Any]:
    invitation = members.find_invitation(call.data["link"].rstrip("/").rpartition("/")[2])
    if invitation is None:
        raise NotFound("That invitation is used, revoked or too old.", "Ask for a new one.")
    members.join(invitation, call.user)
    return {"project": invitation.project_id}


def _invitation_json(invitation: Invitation) -> dict[str, Any]:
    fields = ("id", "name", "role", "expires_at")
    return {name: getattr(invitation, name) for name in fields}
