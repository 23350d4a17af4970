"""The commands that back an installation up and restore it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crossfix import flags
from crossfix.starting import start
from crossfix.terminal import Bars, printable
from localization.errors import BadOption, full_disk

if TYPE_CHECKING:
    from webapp.files.backups import Summary


@click.command()
@click.argument("folder", type=flags.PATH)
def backup(folder: Path) -> None:
    """Copy the database and every file into a new folder. The server may be running."""
    start(migrate=False)
    from webapp import state
    from webapp.files import backups

    state.require_current()
    with _naming_faults():
        summary = backups.back_up(folder, Bars())
    _report(f"Backed up into {folder}", summary)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def restore(folder: Path) -> None:
    """Fill a new installation, on SQLite or PostgreSQL, from a backup."""
    start()
    from webapp import state
    from webapp.files import backups

    with state.sole_use(), _naming_faults():
        summary = backups.restore(folder, Bars())
    _report("Restored", summary)


@contextmanager
def _naming_faults() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        hint = "Mend that, and run the command again."
        raise full_disk(error) or BadOption(f"{error.strerror}: {error.filename}.", hint) from error


def _report(deed: str, summary: "Summary") -> None:
    counts = (f"{name} {getattr(summary, name)}" for name in ("projects", "photos", "decisions"))
    click.echo(f"{deed}: {', '.join(counts)}, files {summary.files}.")
    for fault in summary.faults:
        click.echo(printable(f"In the installation that was backed up, {fault}."), err=True)
    if summary.faults:
        sys.exit(1)


COMMANDS: list[click.Command] = [backup, restore]
