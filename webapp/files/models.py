from django.db import models


class Removal(models.Model):
    """A folder that must leave the bucket, and every server's copy of it."""

    folder = models.CharField(max_length=200)
    left_bucket = models.BooleanField(default=False, db_index=True)
    at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.folder
