"""Times a site's photos through Python and the command line, beside the floor and RootSIFT."""

import statistics
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.rootsift import RootSift
from benchmarks.serving import CROSSFIX
from benchmarks.timing import Work, command_s, floor_of, in_turns
from crossfix import flags
from inference import LocateOptions, Locator
from localization.evaluation.cases import Miss, Tolerance
from localization.photos import read_photo
from localization.profiles import CAMERA_KINDS
from localization.simulator.options import SiteOptions
from localization.simulator.sites import write_site
from localization.sites import Site, read_site
from localization.truth import read_truth


@click.command()
@click.argument("folder", metavar="[SITE]", type=flags.PATH, required=False)
@click.option("--metres", default=35.0, show_default=True)
@click.option("--degrees", default=15.0, show_default=True)
@click.option("--sift-pixel", default=0.32, show_default=True, help="RootSIFT's metres a pixel.")
@flags.camera_height
def main(
    folder: Path | None,
    metres: float,
    degrees: float,
    sift_pixel: float,
    camera_height: float | None,
) -> None:
    """With no SITE, one small simulated site for each kind of camera."""
    within = Tolerance(metres, degrees)
    if folder:
        _measure(read_site(folder), within, sift_pixel, camera_height)
        return
    for kind in CAMERA_KINDS:
        with tempfile.TemporaryDirectory() as scratch:
            write_site(Path(scratch, kind), SiteOptions(seed=40, photos=20, cameras=(kind,)))
            _measure(read_site(Path(scratch, kind)), within, sift_pixel, camera_height)


def _measure(site: Site, within: Tolerance, sift_pixel: float, camera_height: float | None) -> None:
    options = LocateOptions(camera_height_m=camera_height)
    with Locator(site.map_path, site.metres_per_pixel) as locator:
        frame = locator.map.frame
        truths = read_truth(site, frame)

        def crossfix(photo: Path) -> object:
            found = locator.locate(photo, options).candidates
            return frame.ground_pose(found[0].pose) if found else None

        contenders: dict[str, Work] = {"Floor": floor_of(), "Crossfix": crossfix}
        if any(read_photo(photo).kind == "drone" for photo in truths):
            contenders["RootSIFT"] = RootSift(locator.map, sift_pixel).locate
        hits = {
            name: sum(
                isinstance(pose := work(photo), tuple)
                and Miss.of(pose[0], pose[1], truth).within(within)
                for photo, truth in truths.items()
            )
            for name, work in contenders.items()
        }
        times = in_turns(contenders, truths)
    floor_s = statistics.median(times["Floor"])
    print(f"{site.name}, warm; the floor is {1000 * floor_s:.0f} ms")
    for name in list(contenders)[1:]:
        own = [each / floor_s for each in times[name]]
        ratios = f"median {statistics.median(own):.2f} × floor, mean {statistics.fmean(own):.2f} ×"
        each = f"{sum(own) / max(1, hits[name]):.2f} × for each"
        print(f"{name:<9} {ratios}; top 1 {hits[name]} of {len(truths)}, {each}")
    command: list[object] = [*CROSSFIX, "locate", site.map_path, "--no-scans", "--no-road-map"]
    command += ["--camera-height", camera_height] if camera_height else []
    each_s = command_s(*command, site.folder / "photos") / len(site.photo_paths)
    print(f"Command   {each_s / floor_s:.2f} × floor for each photo of the folder")
    starts = (
        [sys.executable, "-c", "import numpy"],
        [*CROSSFIX, "--help"],
        [*command, site.photo_paths[0]],
    )
    rounds = [[command_s(*each) for each in starts] for _ in range(5)]
    numpy_s, help_s, first_s = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"Start     --help {help_s / numpy_s:.1f} ×, first result {first_s / numpy_s:.1f} × numpy"
    )


if __name__ == "__main__":
    main()
