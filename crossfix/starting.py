"""Starts Django for the commands that need it, so that the others start fast."""

from importlib.util import find_spec

from localization.errors import BadOption


def has_server() -> bool:
    return find_spec("webapp") is not None


def start(migrate: bool = True) -> None:
    if not has_server():
        raise BadOption("This is a worker's installation.", "Run that command on the server.")
    from webapp import state

    state.start_django()
    if migrate:
        state.migrate()
