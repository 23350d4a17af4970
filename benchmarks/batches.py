"""A folder through upload, queue and worker, against `crossfix locate` on the same folder."""

import tempfile
from pathlib import Path

import click

from benchmarks.serving import CROSSFIX, serving
from benchmarks.timing import command_s
from localization.simulator.options import SiteOptions
from localization.simulator.sites import write_site
from localization.sites import read_site


@click.command()
@click.argument("folder", metavar="[SITE]", type=Path, required=False)
def main(folder: Path | None) -> None:
    """With no SITE, 200 simulated drone photos in flights."""
    with tempfile.TemporaryDirectory() as scratch:
        if folder is None:
            options = SiteOptions(seed=41, size_m=360, photos=200, cameras=("drone",))
            write_site(folder := Path(scratch, "site"), options)
        site, photos = read_site(folder), folder / "photos"
        with serving(site, with_celery=False) as (client, overhead):
            token = client.headers["Authorization"].split()[1]
            where = "--server", client.base_url, "--token", token, "--project", 1
            # The first run fills the index that both then read.
            before_s = [command_s(*CROSSFIX, "locate", overhead, photos) for _ in range(2)][1]
            queue_s = command_s(*CROSSFIX, "upload", photos, *where, "--wait")
    share = f"{before_s / queue_s:.0%} of the command's throughput"
    print(f"{len(site.photo_paths)} photos: {queue_s:.0f} s against {before_s:.0f} s, or {share}")


if __name__ == "__main__":
    main()
