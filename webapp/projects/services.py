"""Writes to projects, shared by pages, API and commands."""

from dataclasses import asdict
from typing import Any

from django.db import transaction

from localization.options import LocateOptions
from localization.profiles import CameraProfile
from webapp import storage
from webapp.accounts.models import User
from webapp.errors import Conflict
from webapp.jobs import queue
from webapp.projects.models import Membership, Project, Role


@transaction.atomic
def create_project(
    name: str, owner: User | None, *, synthetic: bool = False, options: LocateOptions | None = None
) -> Project:
    project = Project.objects.create(
        name=name, synthetic=synthetic, options=asdict(options or LocateOptions())
    )
    if owner is not None:
        set_member(project, owner, Role.ADMIN)
    return project


def adopt_unowned_projects(user: User) -> None:
    """Sites can be imported before any account exists. They go to the first one."""
    for project in Project.objects.filter(memberships=None):
        set_member(project, user, Role.ADMIN)


@transaction.atomic
def update_project(project: Project, name: str, options: dict[str, Any]) -> bool:
    """Returns whether the options changed, in which case every photo is located again."""
    before = project.options
    project.name, project.options = name, before | options
    project.save(update_fields=["name", "options"])
    if project.options == before:
        return False
    queue.enqueue(project, project.photos.all())
    return True


def set_camera(project: Project, name: str, profile: CameraProfile | None) -> None:
    """Add or replace the profile of that name, or with None remove it."""
    profiles = [each for each in project.options["profiles"] if each["name"] != name]
    changes: dict[str, Any] = {"profiles": [*profiles, asdict(profile)] if profile else profiles}
    if profile is None and project.options["camera"] == name:
        changes["camera"] = None
    update_project(project, project.name, changes)


@transaction.atomic
def delete_project(project: Project) -> None:
    storage.remove_after_commit(project.folder)
    project.delete()


@transaction.atomic
def set_member(project: Project, user: User, role: str) -> None:
    Membership.objects.update_or_create(project=project, user=user, defaults={"role": role})
    _require_an_admin(project)


@transaction.atomic
def remove_member(membership: Membership) -> None:
    membership.delete()
    _require_an_admin(membership.project)


def _require_an_admin(project: Project) -> None:
    if not project.memberships.filter(role=Role.ADMIN).exists():
        raise Conflict("A project needs an admin.", "Make someone else an admin first.")
