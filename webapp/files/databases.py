"""Moves a whole database between the one in use and a SQLite file."""

import os
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from django.apps import apps
from django.core.management.color import no_style
from django.db import connection, connections, transaction
from django.db.models import Model

from localization.errors import BadOption
from webapp import environment, state
from webapp.programs import python_calling

FILE = "file"
# Their files are not in a backup, and they are of no use to another installation.
_PASSING = ("calls", "uploads", "files", "sessions")
_ROWS = 2000


@contextmanager
def attached(path: Path) -> Iterator[None]:
    """Makes the file the database `FILE`."""
    given = connections.configure_settings({"default": environment.sqlite(path)})["default"]
    from django.db.backends.sqlite3.base import DatabaseWrapper

    connections[FILE] = DatabaseWrapper(given, FILE)
    try:
        yield
    finally:
        connections[FILE].close()
        del connections[FILE]


def snapshot(path: Path) -> None:
    """The database at one moment, while others go on writing to it."""
    if connection.vendor == "sqlite":
        connection.ensure_connection()
        with closing(sqlite3.connect(path)) as file:
            connection.connection.backup(file)
    else:
        bring_up_to_date(path)
        with attached(path), transaction.atomic():
            with connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            copy_rows("default", FILE)
    with attached(path), transaction.atomic(FILE), connections[FILE].cursor() as cursor:
        for model in _models():
            if model._meta.app_label in _PASSING:
                cursor.execute(f'DELETE FROM "{model._meta.db_table}"')


def bring_up_to_date(path: Path) -> None:
    """Migrate a SQLite file, or make it. In another process, where it is the default database."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        own = Path(folder, state.DATABASE_NAME)
        if path.exists():
            path.replace(own)
        env = os.environ | {"CROSSFIX_DATA": folder, "DATABASE_URL": ""}
        done = subprocess.run(python_calling("webapp.state"), env=env, check=False)
        if done.returncode:
            raise BadOption("The backup's database could not be updated.", "The cause is above.")
        own.replace(path)


def copy_rows(source: str, target: str) -> None:
    """All of `target` is replaced, or none of it."""
    to, models = connections[target], _models()
    tables = [model._meta.db_table for model in models]
    with transaction.atomic(target), to.cursor() as cursor:
        for statement in to.ops.sql_flush(no_style(), tables):
            cursor.execute(statement)
        for model in models:
            fields, manager = model._meta.concrete_fields, model._base_manager
            rows = manager.using(source).order_by().iterator(_ROWS)
            while some := list(islice(rows, min(_ROWS, 30_000 // len(fields)))):
                # As loaddata does it: bulk_create would stamp each row with the present time.
                manager._insert(some, fields, raw=True, using=target)  # type: ignore[attr-defined]
        for statement in to.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _models() -> list[Any]:
    found: list[type[Model]] = apps.get_models(include_auto_created=True)
    return [model for model in found if not model._meta.proxy]
