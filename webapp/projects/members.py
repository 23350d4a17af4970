"""Who belongs to a project, and the invitations that let more people in."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from webapp import locks
from webapp.accounts.models import User
from webapp.audit.services import record
from webapp.errors import Conflict
from webapp.photos.models import Photo
from webapp.projects.models import Can, Invitation, Membership, Project, Role
from webapp.tokens import digest, new_token

INVITATION_LASTS = timedelta(days=7)


@transaction.atomic
def set_member(project: Project, user: User, role: str) -> None:
    locks.project(project.pk)
    Membership.objects.update_or_create(project=project, user=user, defaults={"role": role})
    _withdraw(project, user, role)


@transaction.atomic
def remove_member(membership: Membership) -> None:
    membership.delete()
    _withdraw(membership.project, membership.user, None)


def invite(project: Project, admin: User, name: str, role: str) -> tuple[Invitation, str]:
    token, sha256 = new_token()
    expires_at = timezone.now() + INVITATION_LASTS
    fields = {"name": name, "role": role, "sha256": sha256, "expires_at": expires_at}
    return project.invitations.create(invited_by=admin, **fields), token


def open_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now(), project__deletion=None)


def find_invitation(token: str) -> Invitation | None:
    """Call it in a transaction, which keeps two people from using one link."""
    found = open_invitations().filter(sha256=digest(token))
    for project_id in found.values_list("project", flat=True):
        locks.project(project_id)
    return found.first()


def join(invitation: Invitation, user: User) -> None:
    """A member keeps their role, and the link stays good for whoever it was meant for."""
    project = invitation.project
    if not project.memberships.filter(user=user).exists():
        set_member(project, user, invitation.role)
        record(user, project, "joined", f"on the invitation for {invitation}")
        invitation.delete()


def _withdraw(project: Project, user: User, role: str | None) -> None:
    """Take back what came with a role that the person no longer has."""
    if not project.memberships.filter(role=Role.ADMIN).exists():
        raise Conflict("A project needs an admin.", "Make someone else an admin first.")
    if role not in Can.MANAGE.value:
        project.invitations.filter(invited_by=user).delete()
        # They would go on telling that person's systems of the project.
        project.webhooks.filter(user=user).delete()
    if role not in Can.REVIEW.value:
        photos = Photo.everything.filter(project=project)
        photos.filter(assignee=user).update(assignee=None)
        photos.filter(held_by=user).update(held_by=None, held_until=None)
