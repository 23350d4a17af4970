"""With a bucket, the data folder can be lost at any time."""

import os
import shutil

import pytest

from tests.webapp import files, staged
from tests.webapp.buckets import bucket_server
from tests.webapp.calls import error_code, streamed, unzipped
from tests.webapp.test_access import CAMERA, POSE
from webapp import storage
from webapp.files import tidying
from webapp.files.bucket import bucket
from webapp.housekeeping import sweep_unfinished
from webapp.photos.models import Photo


@pytest.fixture(scope="module")
def new_bucket():
    with bucket_server() as make:
        yield make


@pytest.fixture
def in_bucket(new_bucket, settings):
    settings.STORAGE_URL = new_bucket()
    return lambda: sorted(path.name for path in bucket().sizes_under(settings.MEDIA_ROOT))


def test_another_server_can_do_everything_with_the_files(
    in_bucket, admin, placed, worker, settings
):
    def afresh():
        shutil.rmtree(settings.MEDIA_ROOT)
        return admin

    photo = placed(content=files.photo(1))
    path, overhead = f"photos/{photo['id']}", admin.ask("")["map"]
    admin.decide(photo, rank=1)
    assert streamed(afresh().get(photo["original_url"])) == files.photo(1)
    tile = overhead["tile_url"].format(level=0, column=0, row=0)
    for url in (photo["preview_url"], photo["full_url"], tile):
        assert afresh().get(url).status_code == 200
    assert afresh().get(f"{admin.api}/{path}/evidence/photo", POSE | CAMERA).status_code == 200
    assert error_code(afresh().send(f"{path}/snap", pose=POSE, camera=CAMERA)) == 4002
    assert len(unzipped(afresh().get(f"{admin.api}/export", {"format": "photos"}))) == 2
    frozen = afresh().do("training-sets", name="Set")
    assert (
        files.photo(1)
        in unzipped(afresh().get(f"{admin.api}/training-sets/{frozen['id']}")).values()
    )
    corners = [(0, 0), (600, 0), (0, 400)]
    points = [
        dict(zip(("x", "y", "east", "north"), (*at, *files.lon_lat(*at)), strict=True))
        for at in corners
    ]
    assert afresh().do(f"maps/{overhead['id']}/placing", points=points)["map"]
    afresh().localize(map=overhead["id"])
    afresh()
    job = worker.claim()
    assert streamed(worker.fetch(job, "photo")) == files.photo()
    assert worker.report(job, "result", staged.result()).status_code == 204


def test_what_is_erased_leaves_the_bucket_and_nothing_else_does(in_bucket, admin, placed):
    first, _ = placed(), placed()
    admin.delete(first["url"])
    tidying.carry_out_removals(bucket())
    assert in_bucket().count("original") == 2
    admin.delete(admin.last_deletion())
    tidying.carry_out_removals(bucket())
    assert in_bucket() == ["map.tif", "original", "preview.jpg", "thumbnail.jpg"]


def test_files_from_before_the_bucket_go_up_before_the_cache_lets_them_go(
    in_bucket, admin, placed, settings, stored_files
):
    url, settings.STORAGE_URL = settings.STORAGE_URL, None
    photo = placed(content=files.photo(1))
    settings.STORAGE_URL, settings.STORAGE_CACHE_BYTES = url, 0
    for path in settings.MEDIA_ROOT.rglob("original"):
        os.utime(path, (0, 0))
    tidying.tidy_cache(bucket())
    assert stored_files() == ["map.tif", "preview.jpg", "thumbnail.jpg"]
    assert streamed(admin.get(photo["original_url"])) == files.photo(1)


def test_a_photo_that_the_bucket_did_not_take_is_refused(new_bucket, admin, settings, stored_files):
    settings.STORAGE_URL = "s3://no-such-bucket"
    reply = admin.add_photo()
    assert (reply.status_code, error_code(reply)) == (503, 5005)
    assert (Photo.objects.count(), stored_files()) == (0, [])


def test_a_folder_on_its_slow_way_to_the_bucket_is_not_swept_up(in_bucket, project):
    folder = project.folder / "maps" / "new"
    with storage.new_folder(folder):
        (folder / "map.tif").write_bytes(b"map")
        for path in folder.iterdir():
            os.utime(path, (0, 0))
        storage.publish(folder)
        sweep_unfinished()
        assert (folder / "map.tif").exists()
