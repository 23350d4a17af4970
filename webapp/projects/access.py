"""The one gate through which pages and API calls reach a project."""

from django.core.exceptions import PermissionDenied
from django.db.models import Count, QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from webapp.accounts.authentication import person
from webapp.projects.models import Membership, Project, Role


def membership_for(request: HttpRequest, project_id: int) -> Membership:
    """Outsiders get a 404, so they do not learn which projects exist."""
    memberships = Membership.objects.select_related("project")
    return get_object_or_404(memberships, project_id=project_id, user=person(request.user))


def project_for(request: HttpRequest, project_id: int, *, admin: bool = False) -> Project:
    membership = membership_for(request, project_id)
    if admin and membership.role != Role.ADMIN:
        raise PermissionDenied("Only a project admin can do that.")
    return membership.project


def projects_for(request: HttpRequest) -> QuerySet[Project]:
    mine = Project.objects.filter(memberships__user=person(request.user))
    return mine.annotate(photo_count=Count("photos")).order_by("-id")
