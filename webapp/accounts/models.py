from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    # `crossfix demo` resets this account's password on each run, and must touch no other.
    is_demo = models.BooleanField(default=False)


class ApiToken(models.Model):
    """Acts as its user. Deleting the row revokes it."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=120)
    sha256 = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    last_used_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name


class Attempt(models.Model):
    """A try at a password, or a request to reset one, that counts towards a throttle."""

    kind = models.CharField(max_length=16)
    name_sha256 = models.CharField(max_length=64, db_index=True)
    address = models.CharField(max_length=64, db_index=True)
    at = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return f"{self.kind} from {self.address}"
