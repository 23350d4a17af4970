"""The data folder: where it is, and what must be in it before Django starts."""

import os
import secrets
from pathlib import Path

import django
from django.apps import apps
from django.core.management import call_command
from filelock import FileLock
from platformdirs import user_data_path

from localization.errors import BadOption

DATABASE_NAME = "crossfix.sqlite3"
SECRET_NAME = "secret_key"
PROJECTS_NAME = "projects"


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


def migrate() -> None:
    with _start_lock():
        call_command("migrate", verbosity=0, interactive=False)


def _start_lock() -> FileLock:
    # Two commands started together on a new folder would both make the secret and the tables.
    return FileLock(data_dir() / "start.lock", mode=0o600)
