"""The demo's project: a synthetic site, queued like any other."""

import tempfile
from pathlib import Path

from localization.simulator.sites import write_site
from webapp.accounts.models import User
from webapp.datasets.trash import erase_project
from webapp.jobs import queue
from webapp.photos.models import Status
from webapp.photos.selection import selected_ids
from webapp.projects.importing import import_site
from webapp.projects.models import Project


def demo_project(owner: User) -> Project:
    project = Project.objects.filter(memberships__user=owner, synthetic=True).first()
    if project is not None and project.importing_from:
        erase_project(project)
    elif project is not None:
        # The last run may have had no network to fetch the model with.
        queue.enqueue(project, selected_ids(project, {"status": Status.FAILED}))
        return project
    with tempfile.TemporaryDirectory(prefix="crossfix-demo-") as scratch:
        folder = Path(scratch) / "Demo site"
        write_site(folder)
        return import_site(folder, owner).project
