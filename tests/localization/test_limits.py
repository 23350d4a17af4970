"""Input past a limit is refused under a cap on memory and on processor time."""

import json
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import rasterio
from PIL import Image

from localization import archives, photos, tables, tracks
from tests.making import UTM

CAPPED = """
import json, resource, sys, tempfile
from pathlib import Path
import psutil
from localization import converting, gathering, maps, photos, positions
from localization.errors import CrossfixError

def read(path):
    if path.suffix == ".zip":
        raise gathering.gather([path], Path(tempfile.mkdtemp(dir=path.parent)))[0].error
    if path.suffix in (".csv", ".gpx"):
        positions.read_positions(path, {}, None)
    if path.suffix == ".tif":
        with maps.open_map(path) as source:
            converting.write_map(source, path.with_name("out.tif"))
    return photos.read_photo(path).pixels(2048).shape

room, spent_s = psutil.Process().memory_info().vms + (400 << 20), resource.getrusage(0).ru_utime
resource.setrlimit(resource.RLIMIT_AS, (room, room))
resource.setrlimit(resource.RLIMIT_CPU, (int(spent_s) + 20,) * 2)
answers = {}
for path in map(Path, sys.argv[1:]):
    try:
        answers[path.name] = str(read(path))
    except CrossfixError as error:
        answers[path.name] = error.message
print(json.dumps(answers))
"""


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)


def claiming(path, width, height):
    """A small PNG whose header gives another size."""
    Image.new("RGB", (1, 1)).save(path)
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", width, height)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)


def test_each_limit_is_met_with_a_refusal_and_a_200_megapixel_photo_is_read(tmp_path):
    Image.fromarray(np.zeros((12_240, 16_320), np.uint8)).save(tmp_path / "large.jpg")
    claiming(tmp_path / "vast.png", 20_000, 20_000)
    sparse(tmp_path / "heavy.jpg", photos.MAX_BYTES + 1)
    sparse(tmp_path / "long.csv", tables.MAX_BYTES * 100)
    sparse(tmp_path / "long.gpx", tracks.MAX_BYTES * 100)
    empty = {
        "count": 3,
        "dtype": "uint8",
        "sparse_ok": True,
        "bigtiff": "yes",
        "tiled": True,
        **UTM,
    }
    for name, side, block in [("wide.tif", 200_001, 4096), ("block.tif", 32_768, 32_768)]:
        blocks = {"blockxsize": block, "blockysize": block, "compress": "deflate"}
        rasterio.open(tmp_path / name, "w", "GTiff", side, side, **empty, **blocks).close()
    with zipfile.ZipFile(tmp_path / "many.zip", "w") as archive:
        for number in range(archives.MAX_FILES + 1):
            archive.writestr(f"{number}.jpg", b"")
    for name, count in [("bomb.zip", 3), ("member.zip", 1)]:
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            for number in range(count):
                archive.writestr(f"{number}.jpg", b"")
                archive.infolist()[-1].file_size = archives.MAX_EXPANDED_BYTES // 2
    causes = {
        "large.jpg": "(1536, 2048, 3)",
        "vast.png": "over 250 million pixels",
        "heavy.jpg": "may have 256 MiB",
        "long.csv": "over 64 MiB",
        "long.gpx": "over 32 MiB",
        "wide.tif": "over 200,000 pixels a side",
        "block.tif": "blocks too large",
        "many.zip": "over 50,000 files",
        "bomb.zip": "expands to over 256 GiB",
        "member.zip": "may have 256 MiB",
    }
    command = [sys.executable, "-c", CAPPED, *(tmp_path / name for name in causes)]
    answers = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert {name: answer for name, answer in answers.items() if causes[name] not in answer} == {}
