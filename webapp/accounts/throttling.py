"""Slows the guessing of passwords, and floods of reset mail."""

from dataclasses import dataclass
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone

from webapp import locks
from webapp.accounts.models import Attempt
from webapp.tokens import digest

WINDOW = timedelta(minutes=15)


@dataclass(frozen=True)
class Throttle:
    """The most attempts in the window. One address alone cannot lock a person out."""

    kind: str
    name_and_address: int
    name: int
    address: int

    @transaction.atomic
    def count(self, request: HttpRequest, name: str) -> None:
        """Call it before the password is checked, so that guesses sent at once all count."""
        locks.take("attempts")
        Attempt.objects.filter(at__lt=timezone.now() - WINDOW).delete()
        own = self._keys(request, name)
        recent = Attempt.objects.filter(kind=self.kind)
        if (
            recent.filter(**own).count() >= self.name_and_address
            or recent.filter(name_sha256=own["name_sha256"]).count() >= self.name
            or recent.filter(address=own["address"]).count() >= self.address
        ):
            minutes = WINDOW.seconds // 60
            raise ValidationError(
                f"Too many attempts. Try again in {minutes} minutes.", "throttled"
            )
        Attempt.objects.create(kind=self.kind, **own)

    def forgive(self, request: HttpRequest, name: str) -> None:
        Attempt.objects.filter(kind=self.kind, **self._keys(request, name)).delete()

    @staticmethod
    def _keys(request: HttpRequest, name: str) -> dict[str, str]:
        # Hashed, because people type their password into the name's field.
        return {"name_sha256": digest(name.casefold()), "address": address_of(request)}


PASSWORDS = Throttle("password", name_and_address=5, name=30, address=50)
RESETS = Throttle("reset", name_and_address=3, name=3, address=10)


def address_of(request: HttpRequest) -> str:
    return str(request.META.get("REMOTE_ADDR", ""))[:64]
