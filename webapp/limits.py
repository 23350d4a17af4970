"""How much the server accepts. docs/web.md states the same figures."""

MIB = 2**20
PHOTO_BYTES = 128 * MIB
CHUNK_BYTES = 8 * MIB
MAP_BYTES = 64 * 1024 * MIB
SIDECAR_BYTES = 4 * MIB
# The largest photo, and the form around it.
REQUEST_BYTES = PHOTO_BYTES + MIB
NAME_CHARS = 500
