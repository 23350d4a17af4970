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
    # A Position, in place of the photo's tags.
    position = models.JSONField(null=True)
    # If its project has any: the pixel that they are sought `near`.
    references = models.JSONField(null=True)
    # Null where the map came with the call.
    map = models.ForeignKey(Map, models.SET_NULL, null=True, related_name="+")
    map_sha256 = models.CharField(max_length=64)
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
