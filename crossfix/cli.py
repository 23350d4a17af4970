"""The `crossfix` command. Each subcommand imports what it needs only when it runs."""

import io
import sys
from typing import Any

import click

from crossfix import accounts, backups, edge, maps, photos, sites, training, web, workers
from crossfix.doctor import doctor
from crossfix.upload import upload
from inference.version import VERSION
from localization.errors import CrossfixError, full_disk


class _Refusal(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CrossfixError as error:
            raise _Refusal(str(error)) from error
        except Exception as error:
            if refusal := full_disk(error):
                raise _Refusal(str(refusal)) from error
            raise


_MODULES = (photos, maps, sites, training, edge, web, accounts, backups, workers)


@click.group(
    cls=_Commands,
    commands=[doctor, upload, *(command for each in _MODULES for command in each.COMMANDS)],
)
@click.version_option(VERSION)
def main() -> None:
    """Find where a photo was taken on a site's overhead map, and which way it faced."""
    # A pipe on Windows, or a bare locale, cannot spell every file's name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
