"""How much the server accepts. docs/inputs.md states the same figures."""

from localization import photos

MIB = 2**20
CHUNK_BYTES = 8 * MIB
JSON_BYTES = 2 * MIB
UPLOAD_BYTES = 256 * 1024 * MIB
ASSET_BYTES = 16 * MIB
# The largest photo, and the form around it.
REQUEST_BYTES = photos.MAX_BYTES + MIB
CALLS_A_MINUTE = 12_000
NAME_CHARS = 500
NOTE_CHARS = 2000
