"""How much the server accepts. docs/web.md states the same figures."""

MIB = 2**20
PHOTO_BYTES = 128 * MIB
CHUNK_BYTES = 8 * MIB
UPLOAD_BYTES = 64 * 1024 * MIB
SIDECAR_BYTES = 4 * MIB
ASSET_BYTES = 16 * MIB
# The largest photo, and the form around it.
REQUEST_BYTES = PHOTO_BYTES + MIB
NAME_CHARS = 500
NOTE_CHARS = 2000
