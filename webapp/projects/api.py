from typing import Any

from django.db.models import Count
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.accounts.authentication import person
from webapp.jobs.workers import activity
from webapp.maps.api import map_json
from webapp.maps.models import Map
from webapp.parsing import parse
from webapp.photos.models import Status
from webapp.projects import services
from webapp.projects.access import project_for, projects_for
from webapp.projects.models import Project


class NewProject(serializers.ModelSerializer):
    class Meta:
        model = Project
        fields = ("name",)


@api_view(["GET", "POST"])
def projects(request: Request) -> Response:
    if request.method == "GET":
        return Response({"projects": [_summary(project) for project in projects_for(request)]})
    project = services.create_project(parse(NewProject, request.data)["name"], person(request.user))
    return Response(_details(project), status=201)


@api_view(["GET", "DELETE"])
def project(request: Request, project_id: int) -> Response:
    if request.method == "GET":
        return Response(_details(project_for(request, project_id)))
    services.delete_project(project_for(request, project_id, admin=True))
    return Response(status=204)


def _summary(project: Project) -> dict[str, Any]:
    return {"id": project.pk, "name": project.name, "synthetic": project.synthetic}


def _details(project: Project) -> dict[str, Any]:
    overhead = Map.objects.filter(project=project).first()
    counts = dict(project.photos.values_list("status").annotate(Count("id")))
    return _summary(project) | {
        "options": project.options,
        "map": map_json(overhead) if overhead else None,
        "counts": {status: counts.get(status, 0) for status in Status.values},
        "activity": activity(project),
    }
