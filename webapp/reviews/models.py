from django.conf import settings
from django.db import models

from localization.frames import PixelPose
from webapp.appending import AppendOnly
from webapp.maps.models import Map
from webapp.photos.models import Photo
from webapp.projects.models import Project

UNDO = "undo"


class Reason(models.TextChoices):
    WRONG_PLACE = "wrong_place", "Wrong place"
    WRONG_HEADING = "wrong_heading", "Wrong heading"
    LOOK_ALIKE = "look_alike", "A look-alike place"
    MAP_OUTDATED = "map_outdated", "The site has changed since the map"
    WEATHER = "weather", "Night, weather or season"
    POOR_PHOTO = "poor_photo", "Blurred, blocked or too close"
    OFF_MAP = "off_map", "Not on this map"
    OTHER = "other", "Something else"


class Sample(models.Model):
    """Located photos that may be accepted together, once those drawn from them prove right."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="samples")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    # The project's at the draw. A photo that has changed since is no longer spoken for.
    revision = models.BigIntegerField()
    at = models.DateTimeField(auto_now_add=True)
    photo_ids = models.JSONField()
    drawn_ids = models.JSONField()

    def __str__(self) -> str:
        return f"sample {self.pk}"


class Decision(AppendOnly):
    """It copies what it needs from the result, so that no rerun can change its meaning."""

    photo = models.ForeignKey(Photo, models.CASCADE, related_name="decisions")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    at = models.DateTimeField(auto_now_add=True)
    # The project's at that time.
    revision = models.BigIntegerField(default=0)
    # One of Review, or UNDO.
    verdict = models.CharField(max_length=16)
    # What stood before this one.
    replaces = models.ForeignKey("self", models.CASCADE, null=True, related_name="+")
    sample = models.ForeignKey(Sample, models.RESTRICT, null=True, related_name="decisions")

    map = models.ForeignKey(Map, models.RESTRICT, related_name="+")
    x = models.FloatField(null=True)
    y = models.FloatField(null=True)
    theta = models.FloatField(null=True)
    camera = models.JSONField(null=True)
    rank = models.PositiveSmallIntegerField(null=True)
    # The poses of the candidates that were wrong, as {x, y, theta}.
    negatives = models.JSONField(default=list)
    reason = models.CharField(max_length=24, choices=Reason.choices, blank=True)
    note = models.TextField(blank=True)

    model = models.CharField(max_length=200, blank=True)
    model_status = models.CharField(max_length=16, blank=True)
    first_was_right = models.BooleanField(null=True)
    # From a table of known poses, and not from a look at the photo.
    imported = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"{self.photo}: {self.verdict}"

    @property
    def pose(self) -> PixelPose | None:
        if self.x is None or self.y is None or self.theta is None:
            return None
        return PixelPose(self.x, self.y, self.theta)


class Mark(models.Model):
    """A point in a photo. Its place is worked out from the photo's pose, and so follows it."""

    photo = models.ForeignKey(Photo, models.CASCADE, related_name="marks")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    at = models.DateTimeField(auto_now_add=True)
    u = models.FloatField()
    v = models.FloatField()
    on_ground = models.BooleanField(default=True)
    note = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.photo}: {self.note}"
