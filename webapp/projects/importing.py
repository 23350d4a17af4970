"""Loads a site folder into a new project."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from localization.errors import BadPhoto
from localization.sites import read_site
from webapp import limits
from webapp.accounts.models import User
from webapp.datasets.trash import erase_project
from webapp.errors import TooLarge
from webapp.maps.services import import_map
from webapp.photos import receipts
from webapp.photos.models import Batch
from webapp.projects import services
from webapp.projects.models import NAME_CHARS


def import_site(
    folder: Path,
    owner: User | None,
    name: str | None = None,
    metres_per_pixel: float | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Batch:
    """A bad photo fails alone. Any other failure leaves no project behind."""
    site = read_site(folder)
    if metres_per_pixel is None:
        metres_per_pixel = site.metres_per_pixel
    project = services.create_project(
        _text(name or site.name)[:NAME_CHARS], owner, synthetic=site.synthetic, options=site.options
    )
    try:
        import_map(project, site.map_path, site.map_path.name, metres_per_pixel)
        batch = project.batches.create(name="Imported")
        for done, path in enumerate(site.photo_paths, start=1):
            photo_name = _text(path.relative_to(folder / "photos").as_posix())
            with suppress(BadPhoto, TooLarge):
                receipts.receive(batch, path, photo_name[-limits.NAME_CHARS :])
            progress(done, len(site.photo_paths))
    except BaseException:
        erase_project(project)
        raise
    return batch


def _text(file_name: str) -> str:
    # A name from the disk need not be UTF-8, which the database demands.
    return os.fsencode(file_name).decode(errors="replace")
