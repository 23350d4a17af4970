"""Loads a site folder into a new project."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from localization.errors import BadPhoto, CrossfixError
from localization.sites import read_site
from webapp import limits
from webapp.accounts.models import User
from webapp.errors import TooLarge
from webapp.maps.services import import_map
from webapp.photos.services import add_photo
from webapp.projects import services
from webapp.projects.models import NAME_CHARS, Project


@dataclass
class Receipt:
    project: Project
    added: int = 0
    duplicates: int = 0
    failures: list[tuple[str, CrossfixError]] = field(default_factory=list)


def import_site(
    folder: Path,
    owner: User | None,
    name: str | None = None,
    metres_per_pixel: float | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Receipt:
    """A bad photo fails alone. Any other failure leaves no project behind."""
    site = read_site(folder)
    if metres_per_pixel is None:
        metres_per_pixel = site.metres_per_pixel
    project = services.create_project(
        _text(name or site.name)[:NAME_CHARS], owner, synthetic=site.synthetic, options=site.options
    )
    receipt = Receipt(project)
    try:
        import_map(project, site.map_path, site.map_path.name, metres_per_pixel)
        for done, path in enumerate(site.photo_paths, start=1):
            _add(receipt, path, _text(path.relative_to(folder / "photos").as_posix()))
            progress(done, len(site.photo_paths))
    except BaseException:
        services.delete_project(project)
        raise
    return receipt


def _add(receipt: Receipt, path: Path, name: str) -> None:
    try:
        _, is_new = add_photo(receipt.project, path, name[-limits.NAME_CHARS :])
    except (BadPhoto, TooLarge) as error:
        receipt.failures.append((name, error))
    except PermissionError as error:
        receipt.failures.append((name, BadPhoto(f"{error.strerror}.", "Check its permissions.")))
    else:
        receipt.added += is_new
        receipt.duplicates += not is_new


def _text(file_name: str) -> str:
    # A name from the disk need not be UTF-8, which the database demands.
    return os.fsencode(file_name).decode(errors="replace")
