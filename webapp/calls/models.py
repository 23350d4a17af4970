import uuid
from pathlib import Path

from django.conf import settings
from django.db import models

from webapp.jobs.models import Leased
from webapp.maps.models import Map


def calls_folder() -> Path:
    return Path(settings.MEDIA_ROOT) / "calls"


class SingleCall(Leased):
    """Its pictures are kept until it has a result, and the result for a day."""

    key = models.UUIDField(default=uuid.uuid4, unique=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    photo_sha256 = models.CharField(max_length=64)
    # A Position, in place of the photo's tags; and the pixel near which references are sought.
    position = models.JSONField(null=True)
    expected_px = models.JSONField(null=True)
    # A stored map, or else the hash and the scale of the one that came with the call.
    map = models.ForeignKey(Map, models.SET_NULL, null=True, related_name="+")
    map_sha256 = models.CharField(max_length=64, blank=True)
    metres_per_pixel = models.FloatField(null=True)

    class Meta:
        indexes = [models.Index(fields=["state", "id"], name="call_queue")]

    def __str__(self) -> str:
        return f"call {self.pk}"

    @property
    def topic(self) -> str:
        return f"call {self.key.hex}"

    @property
    def folder(self) -> Path:
        return calls_folder() / self.key.hex

    @property
    def photo_path(self) -> Path:
        return self.folder / "photo"

    @property
    def map_path(self) -> Path:
        return self.folder / "map"
