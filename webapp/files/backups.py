"""Backs a live installation up into a folder, and restores one."""

import json
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connections
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from inference.version import VERSION
from localization.errors import BadOption
from localization.folders import replacing, sha256_of
from localization.tiles import Progress
from webapp import state, storage
from webapp.accounts.models import User
from webapp.files import databases
from webapp.files.bucket import bucket
from webapp.files.inventory import Stored, inventory
from webapp.files.tidying import carry_out_removals
from webapp.photos.models import Photo
from webapp.projects.models import Project
from webapp.reviews.models import Decision

FORMAT = 1
MANIFEST = "backup.json"
_ROUNDS = 10


@dataclass(frozen=True)
class Summary:
    projects: int
    photos: int
    decisions: int
    files: int
    faults: list[str]
    """Files that the installation itself had lost or damaged."""


def back_up(folder: Path, progress: Progress) -> Summary:
    """Nothing is locked. The folder appears only once it is whole."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadOption(f"{folder} is not an empty folder.", "Name a new one.")
    if os.path.ismount(folder):
        raise BadOption(f"{folder} is the top of a disk.", "Name a new folder inside it.")
    # A restored installation would not know that these must still go.
    if store := bucket():
        carry_out_removals(store)
    with replacing(folder.resolve()) as scratch:
        scratch.mkdir(mode=0o700)
        database, copier = scratch / state.DATABASE_NAME, _Copier(scratch / state.PROJECTS_NAME)
        # Most files go first, so that little time lies between the snapshot and the rest.
        copier.copy(list(inventory()), progress)
        for _ in range(_ROUNDS):
            database.unlink(missing_ok=True)
            databases.snapshot(database)
            with databases.attached(database):
                wanted, counts = list(inventory(databases.FILE)), _counts(databases.FILE)
            if copier.copy(wanted, progress):
                break
        else:
            raise BadOption("Files were erased faster than they could be copied.", "Try again.")
        files, faults = copier.keep_only(wanted)
        (scratch / state.SECRET_NAME).write_text(settings.SECRET_KEY)
        for name in (state.DATABASE_NAME, state.SECRET_NAME):
            storage.flush(scratch / name)
            files[name] = sha256_of(scratch / name)
        made = {"format": FORMAT, "version": VERSION, "made_at": timezone.now().isoformat()}
        (scratch / MANIFEST).write_text(json.dumps(made | {"faults": faults, "files": files}))
        storage.flush(scratch / MANIFEST)
    return Summary(*counts, len(files), faults)


class _Copier:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._copied: dict[Path, dict[str, str]] = {}
        self._by_hash: dict[str, Path] = {}

    def copy(self, wanted: list[Stored], progress: Progress) -> bool:
        """Returns False if one was erased meanwhile, and so may be only in part here."""
        fresh = [each for each in wanted if each.folder not in self._copied]
        for done, each in enumerate(fresh):
            progress("Copying files", done, len(fresh))
            self._copied[each.folder] = self._copy_folder(each)
        if fresh:
            progress("Copying files", len(fresh), len(fresh))
        # Files go only after their row has, so a row that is still there vouches for the copy.
        gone = {each.folder for each in fresh} - {each.folder for each in inventory()}
        for folder in gone:
            self._drop(folder)
        return not gone

    def keep_only(self, wanted: list[Stored]) -> tuple[dict[str, str], list[str]]:
        """Returns each file's hash by its path in the backup, and what is wrong."""
        for folder in set(self._copied) - {each.folder for each in wanted}:
            self._drop(folder)
        files, faults = dict[str, str](), []
        for each in wanted:
            own, place = (
                self._copied[each.folder],
                f"{state.PROJECTS_NAME}/{each.folder.as_posix()}",
            )
            files |= {f"{place}/{name}": sha256 for name, sha256 in own.items()}
            faults += [f"{place}/{name} is missing" for name in each.needs if name not in own]
            if each.sha256 not in (None, own.get(each.needs[0], each.sha256)):
                faults.append(f"{place}/{each.needs[0]} is damaged")
        return files, faults

    def _copy_folder(self, stored: Stored) -> dict[str, str]:
        folder, hashes = stored.folder, {}
        source = Path(settings.MEDIA_ROOT, folder)
        # Only a training set has files that the database does not name.
        paths = [source / name for name in stored.needs] if stored.sha256 else None
        for path in paths or storage.files_under(source):
            name = path.relative_to(source).as_posix()
            copy = self._root / folder / name
            try:
                storage.copy_out(path, copy)
            except FileNotFoundError:
                continue
            hashes[name] = sha256_of(copy)
            # A training set's photos are its project's, and need no room of their own.
            twin = self._by_hash.setdefault(hashes[name], copy)
            if twin != copy and twin.exists():
                copy.unlink()
                storage.link(twin, copy)
            storage.flush(copy)
        return hashes

    def _drop(self, folder: Path) -> None:
        del self._copied[folder]
        shutil.rmtree(self._root / folder, ignore_errors=True)


def restore(folder: Path, progress: Progress) -> Summary:
    """Into an empty database. The rows go in last, so a run that is cut off can be repeated."""
    if User.objects.exists() or Project.everything.exists():
        raise BadOption(
            "This installation already has accounts or projects, and nothing was changed.",
            "Restore into a new CROSSFIX_DATA folder, or a new database.",
        )
    manifest = _verified(folder, progress)
    names = [name for name in manifest["files"] if name.startswith(f"{state.PROJECTS_NAME}/")]
    with tempfile.TemporaryDirectory(dir=state.data_dir()) as scratch:
        database = Path(scratch, state.DATABASE_NAME)
        shutil.copyfile(folder / state.DATABASE_NAME, database)
        _require_known_tables(database, manifest["version"])
        databases.bring_up_to_date(database)
        _put_files(folder, {name: manifest["files"][name] for name in names}, progress)
        with replacing(state.data_dir() / state.SECRET_NAME) as secret:
            secret.touch(mode=0o600)
            secret.write_bytes((folder / state.SECRET_NAME).read_bytes())
        with databases.attached(database):
            databases.copy_rows(databases.FILE, "default")
    return Summary(*_counts("default"), len(manifest["files"]), manifest["faults"])


def _verified(folder: Path, progress: Progress) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        is_newer, files = manifest["format"] > FORMAT, dict(manifest["files"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BadOption(
            f"{folder} has no readable {MANIFEST}.", "Name a folder that `crossfix backup` made."
        ) from error
    if is_newer:
        raise _too_new(manifest["version"])
    for done, (name, sha256) in enumerate(files.items()):
        progress("Checking the backup", done, len(files))
        path = folder / name
        if ".." in Path(name).parts or not path.is_file() or sha256_of(path) != sha256:
            raise BadOption(
                f"{name} is missing from the backup, or damaged. Nothing was changed.",
                "Copy the backup again, or use another.",
            )
    progress("Checking the backup", len(files), len(files))
    return manifest


def _require_known_tables(database: Path, version: str) -> None:
    with databases.attached(database):
        applied = MigrationRecorder(connections[databases.FILE]).applied_migrations()
    if set(applied) - set(MigrationLoader(None).disk_migrations):
        raise _too_new(version)


def _too_new(version: str) -> BadOption:
    return BadOption(
        f"The backup is from Crossfix {version}, and this is {VERSION}.", "Upgrade first."
    )


def _put_files(folder: Path, files: dict[str, str], progress: Progress) -> None:
    placed: dict[str, Path] = {}
    for done, (name, sha256) in enumerate(files.items()):
        progress("Restoring files", done, len(files))
        target = Path(settings.MEDIA_ROOT, os.path.relpath(name, state.PROJECTS_NAME))
        if store := bucket():
            store.put(target, folder / name)
        # On a move to PostgreSQL they are here already.
        elif not (target.exists() and sha256_of(target) == sha256):
            with replacing(target) as scratch:
                if sha256 in placed:
                    storage.link(placed[sha256], scratch)
                else:
                    shutil.copyfile(folder / name, scratch)
                storage.flush(scratch)
        placed[sha256] = target
    progress("Restoring files", len(files), len(files))


def _counts(using: str) -> tuple[int, int, int]:
    rows = (Project.everything, Photo.everything, Decision.objects)
    projects, photos, decisions = (each.using(using).count() for each in rows)
    return projects, photos, decisions
