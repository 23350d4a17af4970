"""The web app's commands. They import Django only when run, so the others start fast."""

import sys
from pathlib import Path

import click

from crossfix import flags
from crossfix.terminal import Bars, printable

_port = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 takes any free port.",
)
_password_stdin = click.option(
    "--password-stdin", is_flag=True, help="Read the password from standard input."
)


def _start() -> None:
    """Start Django on an up-to-date database."""
    from webapp import state

    state.start_django()
    state.migrate()


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@_port
def serve(host: str, port: int) -> None:
    """Run the web app and its worker."""
    _start()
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
        server.run()


@click.command()
@_port
def demo(port: int) -> None:
    """Serve a small synthetic site and locate its photos."""
    _start()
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
        server.run()


@click.command("import")
@click.argument("site", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--name", help="The project's name, if not the site's.")
@click.option("--user", "username", help="The project's admin, where there are several accounts.")
@flags.scale
def import_(
    site: Path, name: str | None, username: str | None, metres_per_pixel: float | None
) -> None:
    """Load a site folder (map.* and photos/) into a new project."""
    _start()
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
    click.echo("Its photos are located while `crossfix serve` runs.")
    if receipt["failed"]:
        sys.exit(1)


@click.group()
def user() -> None:
    """Manage the web app's accounts."""


@user.command()
@click.argument("username")
@_password_stdin
def create(username: str, password_stdin: bool) -> None:
    """Make an account."""
    _start()
    from webapp.accounts.services import create_user

    click.echo(f"Made the account {create_user(username, _ask_password(password_stdin))}.")


@user.command("password")
@click.argument("username")
@_password_stdin
def change_password(username: str, password_stdin: bool) -> None:
    """Give an account a new password."""
    _start()
    from webapp.accounts.services import find_user, set_password

    account = find_user(username)
    set_password(account, _ask_password(password_stdin))
    click.echo(f"Changed the password of {account}.")


@click.group()
def token() -> None:
    """Manage the API's tokens."""


@token.command("create")
@click.argument("username")
@click.option("--name", default="Made on the server", help="What the token is for.")
def create_token(username: str, name: str) -> None:
    """Print a new token that acts as an account. The account's page revokes it."""
    _start()
    from webapp.accounts import services

    click.echo(services.create_token(services.find_user(username), name[:120])[1])


def _ask_password(from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    return click.prompt("Password", hide_input=True, confirmation_prompt=True)


COMMANDS: list[click.Command] = [serve, demo, import_, user, token]
