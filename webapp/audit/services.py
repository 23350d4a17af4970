from typing import Any

from django.db.models import Q

from webapp.accounts.models import User
from webapp.audit.models import Event
from webapp.projects.models import Project

PAGE_SIZE = 100


def record(user: User | None, project: Project | None, action: str, subject: str = "") -> None:
    Event.objects.create(user=user, project=project, action=action, subject=subject)


def search(project: Project, text: str = "", **bounds: Any) -> tuple[list[Event], int | None]:
    """The newest events that hold every word, and the `before` that gives the next page."""
    events = project.events.select_related("user")
    for word in text.split():
        events = events.filter(
            Q(action__icontains=word)
            | Q(subject__icontains=word)
            | Q(user__username__icontains=word)
        )
    lookups = {"before": "pk__lt", "since": "at__date__gte", "until": "at__date__lte"}
    events = events.filter(**{lookups[name]: value for name, value in bounds.items()})
    found = list(events.order_by("-id")[: PAGE_SIZE + 1])
    return found[:PAGE_SIZE], found[PAGE_SIZE - 1].pk if len(found) > PAGE_SIZE else None
