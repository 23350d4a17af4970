"""The commands that serve the web app and fill it."""

import os
import sys
from pathlib import Path

import click

from crossfix import flags
from crossfix.starting import start
from crossfix.terminal import Bars, printable

_port = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 takes any free port.",
)
_own_worker = click.option(
    "--worker/--no-worker",
    "own_worker",
    default=lambda: not os.environ.get("CELERY_BROKER_URL"),
    help="Run a worker beside the server. The default is to, unless CELERY_BROKER_URL is set.",
)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@_port
@_own_worker
def serve(host: str, port: int, own_worker: bool) -> None:
    """Run the web app and its worker."""
    start()
    from django.urls import reverse

    from webapp.accounts.services import setup_token
    from webapp.origins import public_origins
    from webapp.server import open_server
    from webapp.state import data_dir

    with open_server(host, port) as server:
        origins = public_origins()
        url = origins[0].geturl() if origins else server.url
        click.echo(f"Crossfix keeps its data in {data_dir()}")
        if server.on_every_address and not origins:
            click.echo("Other machines are refused until CROSSFIX_URL names this one's address.")
        if token := setup_token():
            click.echo(f"Make the first account at {url}{reverse('setup', args=[token])}")
        through = f", listening on {server.url}" if origins else ""
        click.echo(f"Serving at {url}/{through} (Ctrl+C stops it)")
        server.run(own_worker)


@click.command()
@_port
@_own_worker
def demo(port: int, own_worker: bool) -> None:
    """Serve a small synthetic site and locate its photos."""
    start()
    from django.urls import reverse

    from webapp.accounts.services import renew_demo_account
    from webapp.demo import demo_project
    from webapp.server import open_server

    with open_server("127.0.0.1", port) as server:
        account, password = renew_demo_account()
        click.echo("Preparing a synthetic site.")
        page = reverse("project", args=[demo_project(account).pk])
        click.echo(f"\n  Open      {server.url}{page}")
        click.echo(f"  Username  {account.username}\n  Password  {password}\n")
        click.echo("Results appear as the worker locates each photo. Ctrl+C stops the demo.")
        server.run(own_worker)


@click.command("import")
@click.argument("site", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--name", help="The project's name, if not the site's.")
@click.option("--user", "username", help="The project's admin, where there are several accounts.")
@flags.scale
def import_(
    site: Path, name: str | None, username: str | None, metres_per_pixel: float | None
) -> None:
    """Load a site folder (map.* and photos/) into a new project."""
    start()
    from webapp.accounts.services import find_user, only_user
    from webapp.photos.models import Outcome
    from webapp.photos.receipts import exceptions, summaries
    from webapp.projects.importing import import_site

    owner = find_user(username) if username else only_user()
    batch = import_site(site, owner, name, metres_per_pixel, Bars())
    for entry in exceptions(batch):
        click.echo(printable(f"{entry.name}: {entry.outcome}. {entry.reason}"), err=True)
    (receipt,) = summaries([batch])
    counts = ", ".join(f"{receipt[each]} {each}" for each in Outcome.values)
    click.echo(f"Project {batch.project.pk}, {batch.project}: {counts}.")
    click.echo(f"It belongs to {owner or 'the first account that is made'}.")
    click.echo("Its photos are located while the server and a worker run.")
    if receipt["failed"]:
        sys.exit(1)


COMMANDS: list[click.Command] = [serve, demo, import_]
