"""`crossfix upload`."""

import json
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crossfix import flags
from crossfix.terminal import Bars, Table, printable, say
from localization.errors import BadOption

if TYPE_CHECKING:
    from crossfix.sending import Api, File


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@flags.server
@click.option(
    "--token",
    envvar="CROSSFIX_TOKEN",
    show_envvar=True,
    required=True,
    help="From your account's page. The variable keeps it out of `ps`.",
)
@click.option("--project", required=True, metavar="NAME_OR_ID")
@click.option("--create", is_flag=True, help="Make the project if you have none of that name.")
@click.option("--batch", metavar="NAME", help="The batch's name, if not the folder's.")
@click.option(
    "--map",
    "map_path",
    type=click.Path(exists=True, path_type=Path),
    help="The project's first map: a file, or a folder of adjoining ones.",
)
@flags.scale
@click.option("--wait", is_flag=True, help="Wait for the results, and print them.")
@flags.as_json
def upload(
    folder: Path,
    server: str,
    token: str,
    project: str,
    create: bool,
    batch: str | None,
    map_path: Path | None,
    metres_per_pixel: float | None,
    wait: bool,
    as_json: bool,
) -> None:
    """Send a folder of photos to a server. Run it again to go on after a break."""
    from crossfix import sending
    from inference.connections import connect

    bars, lines = Bars(), list[dict[str, Any]]()
    with connect(server, token) as client, tempfile.TemporaryDirectory() as scratch:
        api = sending.Api(client)
        url = api.project(project, create)
        if map_path:
            _send_first_map(api, url, map_path, metres_per_pixel, bars)
        files = list(_files(folder, Path(scratch), lines))
        name = batch or _text(folder.resolve().name) or "Uploads"
        batch_id = api.call("POST", f"{url}/batches", json={"name": name})["id"]
        for done, line in enumerate(sending.send_photos(api, url, batch_id, files), 1):
            bars("Uploading", done, len(files))
            lines.append(line)
        counts = _summarise(lines)
        if wait:
            hashes = {line["sha256"] for line in lines if line.get("sha256")}
            photos = sending.wait_for_results(api, url, hashes, bars)
            counts["failed"] += _print_results(lines, photos, as_json)
        elif as_json:
            for line in lines:
                say(json.dumps(line))
    sys.exit(1 if counts["failed"] or not counts["accepted"] + counts["duplicate"] else 0)


def _send_first_map(api: "Api", url: str, path: Path, scale: float | None, bars: Bars) -> None:
    from crossfix.sending import send_map
    from localization.converting import map_files
    from localization.sidecars import SIDECAR_SUFFIXES

    parts = [each.path for each in map_files([path])]
    if (current := api.call("GET", url)["map"]) is not None:
        if not current["name"].startswith(parts[0].name):
            raise BadOption(
                f"The project already has the map {current['name']}.",
                "Leave --map out, or add a new version under Data.",
            )
        click.echo(printable(f"The project keeps its map, {current['name']}."), err=True)
        return
    stems = tuple(f"{part.stem.lower()}." for part in parts)
    beside = [
        each
        for each in sorted(parts[0].parent.iterdir())
        if each.name.lower().startswith(stems) and each.name.lower().endswith(SIDECAR_SUFFIXES)
    ]
    send_map(api, url, parts, beside, scale, bars)


def _files(folder: Path, scratch: Path, lines: list[dict[str, Any]]) -> Iterator["File"]:
    """What cannot be offered gets its line here."""
    from crossfix.sending import File
    from localization.gathering import gather

    for item in gather([folder], scratch):
        # As the browser names a dropped folder's files, so that either can resume the other.
        name = _text(Path(folder.resolve().name, os.path.relpath(item.name, folder)).as_posix())
        if item.path:
            yield File(item.path, name)
        elif item.skipped and Path(item.name).is_file():
            # The server skips it too, and notes that on the batch's receipt.
            yield File(Path(item.name), name)
        else:
            outcome, reason = ("skipped", item.skipped) if item.skipped else ("failed", item.error)
            lines.append({"name": name, "outcome": outcome, "reason": str(reason)})


def _text(file_name: str) -> str:
    """A name from the disk need not be UTF-8."""
    return os.fsencode(file_name).decode(errors="replace")


def _summarise(lines: list[dict[str, Any]]) -> Counter[str]:
    counts = Counter(line["outcome"] for line in lines)
    for line in lines:
        if line["outcome"] in ("skipped", "failed"):
            click.echo(printable(f"{line['name']}: {line['outcome']}. {line['reason']}"), err=True)
    click.echo(
        f"{counts['accepted']} sent, {counts['duplicate']} already there, "
        f"{counts['skipped']} skipped, {counts['failed']} failed.",
        err=True,
    )
    return counts


def _print_results(lines: list[dict[str, Any]], photos: dict[str, Any], as_json: bool) -> int:
    """One for each file that is a photo. Returns how many have no pose."""
    shown = [line for line in lines if line["outcome"] != "skipped"]
    table, failures = Table([line["name"] for line in shown]), 0
    if not as_json:
        say(table.header())
    for line in shown:
        photo = photos.get(line.get("sha256") or "", {})
        if not (result := photo.get("result")):
            refused = line["outcome"] == "failed"
            cause = line["reason"] if refused else "It was cancelled or deleted on the server."
            error = {"code": 4003 if refused else 4109, "message": cause, "hint": ""}
            result = {"status": "failed", "candidates": [], "notes": [], "error": error}
        result = result | {"photo": line["name"]}
        failures += result["status"] == "failed"
        say(json.dumps(result) if as_json else "\n".join(table.rows(result)))
    return failures
