"""Writes to projects, shared by pages, API and commands."""

from dataclasses import asdict
from typing import Any

from django.db import transaction

from localization.options import LocateOptions
from localization.profiles import CameraProfile
from webapp.accounts.models import User
from webapp.audit.services import record
from webapp.jobs import queue
from webapp.photos import overrides
from webapp.projects.members import set_member
from webapp.projects.models import Project, Role


@transaction.atomic
def create_project(
    name: str, owner: User | None, *, options: LocateOptions | None = None, **fields: Any
) -> Project:
    project = Project.objects.create(
        name=name, options=asdict(options or LocateOptions()), **fields
    )
    if owner is not None:
        set_member(project, owner, Role.ADMIN)
    record(owner, project, "created the project", name)
    return project


def adopt_unowned_projects(user: User) -> None:
    """Sites can be imported before any account exists. They go to the first one."""
    for project in Project.objects.filter(memberships=None):
        set_member(project, user, Role.ADMIN)


@transaction.atomic
def change_options(project: Project, changes: dict[str, Any]) -> int:
    """Locates again each photo that the change bears on, and returns how many."""
    project.refresh_from_db()
    before, after = map(LocateOptions.from_json, (project.options, project.options | changes))
    project.options = asdict(after)
    project.save(update_fields=["options"])
    return queue.enqueue(project, overrides.affected(project, before, after))


@transaction.atomic
def set_camera(project: Project, name: str, profile: CameraProfile | None) -> int:
    """Add or replace the profile of that name, or with None remove it."""
    project.refresh_from_db()
    profiles = [each for each in project.options["profiles"] if each["name"] != name]
    changes: dict[str, Any] = {"profiles": [*profiles, asdict(profile)] if profile else profiles}
    if profile is None and project.options["camera"] == name:
        changes["camera"] = None
    return change_options(project, changes)
