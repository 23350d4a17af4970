"""What `crossfix doctor` asks of a server. Each returns a line, or raises with a hint."""

import shutil
from pathlib import Path

from django.conf import settings
from django.core import checks
from django.db import connection

from localization.errors import BadOption
from webapp import state
from webapp.files.bucket import bucket
from webapp.files.inventory import inventory
from webapp.monitoring import health
from webapp.origins import public_origins
from webapp.workers import fleet

_LEAST_FREE_BYTES = 2**30


def database() -> str:
    state.require_database()
    name = f"{connection.display_name} {'.'.join(map(str, connection.get_database_version()))}"
    return f"{name}; the next start updates its tables" if state.is_behind() else name


def storage() -> str:
    health.services()["storage"]()
    free = shutil.disk_usage(state.data_dir()).free
    if free < _LEAST_FREE_BYTES:
        raise BadOption(f"{state.data_dir()} has {free >> 20} MiB free.", "Make room.")
    if store := bucket():
        probe = Path(settings.MEDIA_ROOT, "none", "probe")
        store.put(probe, Path(__file__))
        store.remove(probe.parent)
    return f"{store.url if store else state.data_dir()}; {free / 2**30:.0f} GiB free on this disk"


def files() -> str:
    root, store = Path(settings.MEDIA_ROOT), bucket()
    needed = [root / each.folder / name for each in inventory() for name in each.needs]
    held = store.sizes_under(root) if store else {}
    here_only = [path for path in needed if path not in held]
    if lost := [path for path in here_only if not path.exists()]:
        raise BadOption(
            f"{len(lost)} files are missing, such as {lost[0].relative_to(root)}.",
            "Check CROSSFIX_DATA and CROSSFIX_STORAGE_URL, or restore a backup.",
        )
    if store and here_only:
        raise BadOption(
            f"{len(here_only)} files are on this disk and not yet in the bucket.",
            "Keep the data folder. A running server sends them.",
        )
    return f"all {len(needed)} are there"


def workers() -> str:
    waiting, served = fleet.waiting(), set(fleet.online().values_list("queue", flat=True))
    if unserved := fleet.unserved(waiting):
        raise BadOption(
            f"Work is waiting for {' and '.join(unserved)}, and none is online.",
            "Run `crossfix serve`, or `crossfix worker`.",
        )
    return f"{fleet.online().count()} online" + f" ({', '.join(sorted(served))})" * bool(served)


def address() -> str:
    if not (origins := public_origins()):
        return "loopback only; CROSSFIX_URL opens it to other machines"
    if not settings.SECURE_SSL_REDIRECT:
        return f"{origins[0].geturl()}, in plain HTTP: only for a network that you trust"
    for fault in checks.run_checks(include_deployment_checks=True, tags=["security"]):
        raise BadOption(str(fault.msg), "See docs/deployment.md.")
    return origins[0].geturl()
