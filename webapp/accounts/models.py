from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    # `crossfix demo` resets this account's password on each run, and must touch no other.
    is_demo = models.BooleanField(default=False)
