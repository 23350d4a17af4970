import uuid
from pathlib import Path, PurePath

from django.conf import settings
from django.db import models

from webapp.limits import NAME_CHARS
from webapp.projects.models import Project


class Upload(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="uploads")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    key = models.UUIDField(default=uuid.uuid4, unique=True)
    name = models.CharField(max_length=NAME_CHARS)
    size = models.PositiveBigIntegerField()
    # The sender's own mark of the content. The same mark again resumes the upload.
    fingerprint = models.CharField(max_length=200, blank=True)
    touched_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return self.name

    @property
    def folder(self) -> Path:
        return self.project.folder / "uploads" / self.key.hex

    @property
    def path(self) -> Path:
        # GDAL knows MBTiles by its suffix. No other part of the user's name becomes a path.
        tiles = PurePath(self.name).suffix.lower() == ".mbtiles"
        return self.folder / ("upload.mbtiles" if tiles else "upload.raster")

    @property
    def received(self) -> int:
        """By this server. Chunks stay on its disk until the file is imported."""
        return self.path.stat().st_size if self.path.exists() else 0
