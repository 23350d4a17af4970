"""Times a site's photos through Python and the command line, beside the floor and RootSIFT."""

import statistics
import subprocess
import sys
from pathlib import Path

import click

from benchmarks.rootsift import RootSift
from benchmarks.timing import Work, floor_of, in_turns, seconds
from crossfix import flags
from inference import LocateOptions, Locator
from localization.evaluation.cases import Miss, Tolerance
from localization.photos import read_photo
from localization.sites import read_site
from localization.truth import read_truth


@click.command()
@click.argument("folder", metavar="SITE", type=flags.PATH)
@click.option("--metres", default=35.0, show_default=True)
@click.option("--degrees", default=15.0, show_default=True)
@click.option("--sift-pixel", default=0.32, show_default=True, help="RootSIFT's metres a pixel.")
@flags.camera_height
def main(
    folder: Path, metres: float, degrees: float, sift_pixel: float, camera_height: float | None
) -> None:
    site, options = read_site(folder), LocateOptions(camera_height_m=camera_height)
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
                and Miss.of(pose[0], pose[1], truth).within(Tolerance(metres, degrees))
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
        print(f"{name:<9} {ratios}, top 1 {hits[name]} of {len(truths)}")
    command = [sys.executable, "-m", "crossfix", "locate", str(site.map_path), "--json"]
    command += ["--no-scans", "--no-road-map"]
    command += ["--camera-height", str(camera_height)] if camera_height else []
    one_s, all_s = (
        seconds(lambda photos: subprocess.run([*command, photos], capture_output=True), photos)
        for photos in (site.photo_paths[0], folder / "photos")
    )
    one, each = one_s / floor_s, all_s / len(site.photo_paths) / floor_s
    print(f"Command   one photo {one:.1f} × floor, the folder {each:.2f} × a photo")


if __name__ == "__main__":
    main()
