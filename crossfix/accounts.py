"""The commands that manage accounts and tokens."""

import sys

import click

from crossfix.starting import start

_password_stdin = click.option(
    "--password-stdin", is_flag=True, help="Read the password from standard input."
)


@click.group()
def user() -> None:
    """Manage the web app's accounts."""


@user.command()
@click.argument("username")
@_password_stdin
@click.option("--no-password", is_flag=True, help="For a program, which uses only tokens.")
def create(username: str, password_stdin: bool, no_password: bool) -> None:
    """Make an account. The first one is the server's admin."""
    start()
    from webapp.accounts.services import create_user

    try:
        password = None if no_password else _ask_password(password_stdin)
    except click.Abort:
        # A script has nobody to ask.
        if sys.stdin.isatty():
            raise
        password = None
    click.echo(f"Made the account {create_user(username, password)}.")
    if password is None:
        click.echo("It works with tokens. `crossfix user password` lets it sign in too.")


@user.command("password")
@click.argument("username")
@_password_stdin
def change_password(username: str, password_stdin: bool) -> None:
    """Give an account a new password."""
    start()
    from webapp.accounts.services import find_user, set_password

    account = find_user(username)
    set_password(account, _ask_password(password_stdin))
    click.echo(f"Changed the password of {account}.")


@user.command()
@click.argument("username")
@click.option("--revoke", is_flag=True, help="Take the role away.")
def admin(username: str, revoke: bool) -> None:
    """Let an account manage the server's workers and webhook addresses."""
    start()
    from webapp.accounts.services import find_user, set_server_admin

    account = find_user(username)
    set_server_admin(account, not revoke)
    click.echo(f"{account} is {'no longer' if revoke else 'now'} a server admin.")


@click.group()
def token() -> None:
    """Make tokens for the API and for workers."""


@token.command("create")
@click.argument("username")
@click.option("--name", default="Made on the server", help="What the token is for.")
def create_token(username: str, name: str) -> None:
    """Print a new token that acts as an account. The account's page revokes it."""
    start()
    from webapp.accounts import services

    click.echo(services.create_token(services.find_user(username), name[:120])[1])


@token.command("worker")
@click.argument("name")
def create_worker_token(name: str) -> None:
    """Print a new token for `crossfix worker`. The Server page revokes it."""
    start()
    from webapp.audit.services import record
    from webapp.workers.fleet import issue_token

    made, secret = issue_token(name)
    record(None, None, "made a worker token", made.name)
    click.echo(secret)


def _ask_password(from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    return click.prompt("Password", hide_input=True, confirmation_prompt=True)


COMMANDS: list[click.Command] = [user, token]
