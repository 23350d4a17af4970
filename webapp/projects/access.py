"""The one gate through which pages and API calls reach a project."""

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from webapp.accounts.authentication import person
from webapp.accounts.models import User
from webapp.projects.models import Can, Deletion, Membership, Project, Role


def membership_for(request: HttpRequest, project_id: int, needs: Can) -> Membership:
    """Outsiders get a 404, so they do not learn which projects exist."""
    memberships = Membership.objects.select_related("project").filter(project__deletion=None)
    membership = get_object_or_404(memberships, project_id=project_id, user=person(request.user))
    if not membership.can(needs):
        raise PermissionDenied(f"That needs the role of {' or '.join(needs.value)}.")
    return membership


def projects_of(user: User) -> QuerySet[Project]:
    return Project.objects.filter(memberships__user=user).order_by("-id")


def deletions_of(user: User) -> QuerySet[Deletion]:
    """What a person can restore or erase. An admin keeps that right over a deleted project."""
    own = Membership.objects.filter(user=user, role=Role.ADMIN).values("project")
    return Deletion.objects.filter(project__in=own, erased=False).order_by("-id")
