"""The reviewers' queue. A photo is held for whoever is given it, so no two get the same one."""

from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from webapp import locks
from webapp.accounts.models import User
from webapp.photos.models import Photo
from webapp.projects.models import Project

# A page renews its holds, so this is only how long a closed laptop keeps them.
HOLD = timedelta(minutes=3)


def open_to(photos: QuerySet[Photo], user: User) -> QuerySet[Photo]:
    """Those with a result that are not assigned to someone else."""
    return photos.filter(Q(assignee=None) | Q(assignee=user), queue_rank__isnull=False)


def unheld(photos: QuerySet[Photo], user: User) -> QuerySet[Photo]:
    return photos.filter(Q(held_by=None) | Q(held_by=user) | Q(held_until__lte=timezone.now()))


@transaction.atomic
def take(
    project: Project,
    photos: QuerySet[Photo],
    user: User,
    after: tuple[float, int] | None,
    count: int,
) -> list[int]:
    """Hold the next photos, the doubtful ones first."""
    locks.project(project.pk)
    free = unheld(open_to(photos, user), user)
    if after is not None:
        rank, photo_id = after
        free = free.filter(~Q(queue_rank=rank, pk__lte=photo_id), queue_rank__gte=rank)
    ids = free.order_by("queue_rank", "id").values_list("id", flat=True)
    return hold(photos, user, list(ids[:count]))


def hold(photos: QuerySet[Photo], user: User, ids: Sequence[int]) -> list[int]:
    """Returns those that the user now holds, in the order given."""
    asked = photos.filter(pk__in=ids)
    unheld(asked, user).update(held_by=user, held_until=timezone.now() + HOLD)
    held = set(asked.filter(held_by=user).values_list("id", flat=True))
    return [pk for pk in ids if pk in held]


def release(photos: QuerySet[Photo], user: User, ids: Sequence[int]) -> None:
    photos.filter(pk__in=ids, held_by=user).update(held_by=None, held_until=None)
