from typing import Any

from rest_framework import serializers

from webapp.audit import services
from webapp.projects.models import Can
from webapp.routing import Call, endpoint
from webapp.shapes import Id, Shape


class Search(Shape):
    text = serializers.CharField(max_length=200, allow_blank=True, required=False)
    since = serializers.DateField(required=False)
    until = serializers.DateField(required=False)
    before = Id(required=False, help_text="From the last reply, for the next 100 events.")


@endpoint("GET", Can.MANAGE, Search)
def search(call: Call) -> dict[str, Any]:
    events, before = services.search(call.project, **call.data)
    return {
        "events": [
            {
                "at": event.at,
                "user": event.user and event.user.username,
                "action": event.action,
                "subject": event.subject,
            }
            for event in events
        ],
        "before": before,
    }
