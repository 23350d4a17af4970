"""The command for a worker's machine."""

import logging
import os

import click

from crossfix import flags


@click.command()
@flags.server
@click.option(
    "--token",
    envvar="CROSSFIX_WORKER_TOKEN",
    show_envvar=True,
    required=True,
    help="From the Server page or `crossfix token worker`. The variable keeps it out of `ps`.",
)
@click.option(
    "--provider",
    type=click.Choice(["auto", "cpu", "cuda", "tensorrt"]),
    help="What runs the network, and so its queue. One that cannot load is an error.",
)
@click.option(
    "--precision",
    type=click.Choice(["fp32", "fp16", "int8"]),
    help="All but fp32 are for tensorrt.",
)
def worker(server: str, token: str, provider: str | None, precision: str | None) -> None:
    """Locate photos for a server. With CELERY_BROKER_URL set, it is a Celery worker."""
    from inference import logs
    from inference.providers import Choice
    from inference.worker.remote import serve

    chosen = {"CROSSFIX_PROVIDER": provider, "CROSSFIX_PRECISION": precision}
    os.environ.update({name: value for name, value in chosen.items() if value})
    Choice.from_environment()
    logs.to_stderr(logging.INFO)
    serve(server, token)


COMMANDS: list[click.Command] = [worker]
