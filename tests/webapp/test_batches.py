import hashlib
import io
import zipfile

import pytest

from localization import archives, photos
from tests.webapp import files
from tests.webapp.calls import error_code
from webapp.photos import receipts


@pytest.fixture
def batch(operator):
    return operator.do("batches", name="Monday")["id"]


def offer(client, batch, contents, hashed=False):
    listed = [
        {"name": name, "size": len(content)}
        | ({"sha256": hashlib.sha256(content).hexdigest()} if hashed else {})
        for name, content in contents.items()
    ]
    lines = client.do(f"batches/{batch}/offers", files=listed)["files"]
    return [line.get("needs") or line["outcome"] for line in lines]


def totals(client, batch):
    receipt = client.ask(f"batches/{batch}")
    return [receipt[key] for key in ("files", "accepted", "duplicate", "skipped", "failed")]


def zipped(contents, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def unpack(client, batch, content):
    url, lines, total = client.upload(content, "all.zip"), [], 1
    while len(lines) < total:
        reply = client.post(f"{url}/unpack", {"batch": batch, "start": len(lines)}, "json").json()
        if "error" in reply:
            return reply["error"]["message"]
        lines, total = lines + reply["files"], reply["total"]
    return {line["name"]: f"{line['outcome']} {line['reason']}".strip() for line in lines}


def test_a_drop_that_was_cut_off_asks_only_for_what_is_missing(operator, batch):
    drop = {"a.jpg": files.photo(1), "b.jpg": files.photo(2, 90), "clip.MOV": b"film"}
    assert offer(operator, batch, drop) == ["file", "file", "skipped"]
    operator.add_photo(drop["a.jpg"], "a.jpg", batch=batch)
    assert totals(operator, batch) == [3, 1, 0, 1, 1]
    assert "not arrived" in operator.ask(f"batches/{batch}")["exceptions"][0]["reason"]

    assert operator.do("batches", name="Monday")["id"] == batch
    assert offer(operator, batch, drop) == ["sha256", "file", "skipped"]
    assert offer(operator, batch, drop, hashed=True) == ["duplicate", "file", "skipped"]
    operator.add_photo(drop["b.jpg"], "b.jpg", batch=batch)
    assert totals(operator, batch) == [3, 2, 0, 1, 0]


def test_another_photo_of_the_same_name_and_size_is_still_wanted(operator, batch):
    first, second = (files.photo(1) + bytes([end]) for end in (1, 2))
    operator.add_photo(first, batch=batch)
    assert offer(operator, batch, {"a.jpg": second}, hashed=True) == ["file"]
    operator.add_photo(second, batch=batch)
    assert totals(operator, batch) == [2, 2, 0, 0, 0]


def test_a_zip_gets_a_line_for_each_file(operator, batch, stored_files, monkeypatch):
    monkeypatch.setattr(receipts, "_UNPACK_S", 0)
    monkeypatch.setattr(photos, "MAX_BYTES", 10_000)
    contents = {"day/": b"", "day/a.jpg": files.photo(1), "../../b.jpg": files.photo(2)}
    contents |= {"win\\twin.jpg": files.photo(1), "a.dng": b"raw", "__MACOSX/._a.jpg": b"x"}
    contents |= {"cut.jpg": files.photo(3)[:900], "huge.jpg": bytes(10_001), "more.zip": b"PK"}
    lines = unpack(operator, batch, zipped(contents))
    assert lines.pop("cut.jpg").startswith("failed The photo is damaged")
    assert lines.pop("huge.jpg").startswith("failed A photo may have")
    assert lines == {
        "day/a.jpg": "accepted",
        "../../b.jpg": "accepted",
        "win/twin.jpg": "duplicate It is already here as day/a.jpg.",
        "a.dng": "skipped It is a RAW file. Its JPEG twin is what is read.",
        "__MACOSX/._a.jpg": "skipped It is a hidden or system file.",
        "more.zip": "skipped It is an archive. Unpack it first.",
    }
    assert totals(operator, batch) == [8, 2, 1, 3, 2]
    assert set(stored_files()) == {"original", "preview.jpg", "thumbnail.jpg", "upload.raster"}


def test_a_zip_from_a_mac_keeps_its_accents(operator, batch):
    content = zipped({"XX.jpg": files.photo()}).replace(b"XX.jpg", "é.jpg".encode())
    assert unpack(operator, batch, content) == {"é.jpg": "accepted"}


def test_what_cannot_be_unpacked_says_why(operator, batch, monkeypatch):
    sound = zipped({"a.jpg": files.photo(1), "b.jpg": files.photo(2)}, zipfile.ZIP_STORED)
    assert "cut short" in unpack(operator, batch, sound[:-30])
    lines = unpack(operator, batch, sound[:500] + b"rot" + sound[503:])
    assert lines == {
        "a.jpg": "failed It is damaged in the zip. Make the zip again.",
        "b.jpg": "accepted",
    }
    assert "unusual" in unpack(operator, batch, zipped({"c.jpg": b"x"}, zipfile.ZIP_BZIP2))["c.jpg"]
    for limit, cause in [("MAX_EXPANDED_BYTES", "expands"), ("MAX_FILES", "holds over")]:
        monkeypatch.setattr(archives, limit, 1)
        assert cause in unpack(operator, batch, sound)


def test_the_same_large_file_resumes_and_another_starts_afresh(operator, admin):
    def begin(client, fingerprint):
        return client.begin_upload(9, fingerprint=fingerprint).json()

    url = begin(operator, "one")["url"]
    operator.put_chunk(url, 0, b"1234")
    assert (begin(operator, "one")["url"], begin(operator, "one")["received"]) == (url, 4)
    assert begin(operator, "two")["received"] == begin(admin, "one")["received"] == 0
    assert error_code(admin.put_chunk(url, 4, b"5")) == 4104


def test_gps_off_the_map_is_warned_of_whichever_comes_first(operator):
    operator.add_photo(files.tagged(1, (-900, 0)), "early.jpg")
    operator.add_map()
    lines = [
        operator.add_photo(files.tagged(2, at), name).json()["receipt"]["off_map"]
        for name, at in [("on.jpg", (300, 200)), ("rim.jpg", (-40, 0)), ("off.jpg", (300, 500))]
    ]
    assert lines == [False, False, True]
    assert operator.ask("")["off_map"] == 2
    assert operator.names(off_map="true") == ["early.jpg", "off.jpg"]
