"""The data folder: where it is, and what must be in it before Django starts."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import django
from django.apps import apps
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock, Timeout
from platformdirs import user_data_path

from localization.errors import BadOption
from webapp import locks

DATABASE_NAME = "crossfix.sqlite3"
SECRET_NAME = "secret_key"
PROJECTS_NAME = "projects"
# Django's own record, and PostGIS's.
_STRAY_TABLES = {"django_migrations", "spatial_ref_sys"}


def data_dir() -> Path:
    chosen = os.environ.get("CROSSFIX_DATA")
    return Path(chosen).expanduser().resolve() if chosen else user_data_path("crossfix", False)


def read_secret() -> str:
    """Empty before the first start, so that importing the settings writes nothing."""
    path = data_dir() / SECRET_NAME
    return path.read_text().strip() if path.exists() else ""


def create_state() -> None:
    """Make what is missing, readable by this user alone."""
    folder = data_dir()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / PROJECTS_NAME).mkdir(mode=0o700, exist_ok=True)
        with _start_lock():
            # SQLite gives its -wal and -shm files the mode of the database.
            for name in (DATABASE_NAME, SECRET_NAME):
                if not (folder / name).exists():
                    (folder / name).touch(mode=0o600)
            if not read_secret():
                (folder / SECRET_NAME).write_text(secrets.token_urlsafe(48))
    except OSError as error:
        raise BadOption(
            f"Cannot keep data in {folder}: {error.strerror}.",
            "Set CROSSFIX_DATA to a folder that you can write to.",
        ) from error


def start_django() -> None:
    if apps.ready:
        return
    create_state()
    os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
    django.setup()


def require_database() -> None:
    """Raises unless it answers, and is Crossfix's own or empty."""
    hint = "Check DATABASE_URL, or unset it to use SQLite."
    try:
        tables = connection.introspection.table_names()
    except DatabaseError as error:
        raise BadOption(f"Cannot use the database: {' '.join(str(error).split())}", hint) from error
    # The variable may have been set for some other program.
    own = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
    if "jobs_candidate" not in tables and set(tables) - own - _STRAY_TABLES:
        raise BadOption("The database holds another program's tables.", hint)


def is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def require_current() -> None:
    """For a command that must not change the tables under a server of another version."""
    require_database()
    if is_behind():
        raise BadOption(
            "The database is new, or was last used by an earlier Crossfix.",
            "Check CROSSFIX_DATA and DATABASE_URL. `crossfix serve` brings it up to date.",
        )


def migrate() -> None:
    with _start_lock():
        require_database()
        with locks.across_transactions("migrations"):
            # With nothing to do, the command would still cost every start a second.
            if is_behind():
                call_command("migrate", verbosity=0, interactive=False)


def main() -> None:
    """Bring the data folder's database up to date."""
    start_django()
    migrate()
    connection.close()


@contextmanager
def sole_use() -> Iterator[None]:
    """Two servers would keep revoking each other's worker, and a restore needs peace."""
    lock = FileLock(data_dir() / "serve.lock", mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise BadOption(
            f"Crossfix is already serving {data_dir()}.",
            "Use that server, stop it, or set CROSSFIX_DATA to another folder.",
        ) from None
    try:
        yield
    finally:
        lock.release()


def _start_lock() -> FileLock:
    # Two commands started together on a new folder would both make the secret and the tables.
    return FileLock(data_dir() / "start.lock", mode=0o600)
