import io

import pytest
from PIL import Image

from localization import photos
from tests.webapp import files, staged
from tests.webapp.calls import error_code, streamed


def test_photos_wait_for_a_map_and_are_queued_when_it_comes(operator, worker):
    assert operator.add_photo().json()["status"] == "waiting"
    assert worker.claim() is None
    operator.add_map()
    assert [photo["status"] for photo in operator.photos()] == ["queued"]


def test_content_tells_a_duplicate_and_a_name_does_not(operator):
    first = operator.add_photo(files.photo(1), "north/a.jpg")
    namesake = operator.add_photo(files.photo(2), "north/a.jpg")
    again = operator.add_photo(files.photo(1), "copy.jpg")
    assert [r.status_code for r in (first, namesake, again)] == [201, 201, 200]
    assert (again.json()["id"], again.json()["duplicate"]) == (first.json()["id"], True)
    assert len(operator.photos()) == 2


@pytest.mark.parametrize("content", [b"", b"not a picture", files.photo()[:900]], ids=len)
def test_a_bad_file_is_refused_and_leaves_nothing(operator, stored_files, content):
    assert error_code(operator.add_photo(content)) == 4003
    assert operator.photos() == []
    assert stored_files() == []


def test_a_photo_past_the_limit_is_refused(operator, monkeypatch):
    monkeypatch.setattr(photos, "MAX_BYTES", 100)
    assert operator.add_photo().status_code == 413


def test_pages_get_the_photo_upright_and_downloads_get_it_untouched(operator):
    exif = Image.Exif()
    exif[0x0112] = 6
    content = files.photo(exif=exif)
    photo = operator.add_photo(content).json()
    preview = Image.open(io.BytesIO(operator.get(photo["preview_url"]).content))
    assert preview.size == (photo["width"], photo["height"]) == (48, 64)
    assert not preview.getexif()
    assert streamed(operator.get(photo["original_url"])) == content


def test_a_name_is_never_a_path_or_a_header(operator, stored_files):
    name = '../../up\r\nX-Extra: 1".jpg'
    photo = operator.add_photo(name=name).json()
    response = operator.get(photo["original_url"])
    assert photo["name"] == name
    assert stored_files() == ["original", "preview.jpg", "thumbnail.jpg"]
    assert response.status_code == 200
    assert "\n" not in response["Content-Disposition"]


def test_removing_a_photo_in_mid_job_ends_the_job(operator, worker):
    operator.add_map()
    photo = operator.add_photo().json()
    job = worker.claim()
    assert operator.delete(photo["url"]).status_code == 204
    assert worker.report(job, "result", staged.result()).status_code == 409
    assert operator.photos() == []


def test_only_the_failed_photos_are_located_again(operator, worker):
    operator.add_map()
    for seed, status in enumerate(["located", "failed"]):
        operator.add_photo(files.photo(seed))
        worker.report(worker.claim(), "result", staged.result(status))
    response = operator.post(f"{operator.api}/locate", {"status": "failed"}, "json")
    assert response.json() == {"queued": 1}
    assert [photo["status"] for photo in operator.photos()] == ["located", "queued"]
