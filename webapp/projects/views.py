from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from localization.errors import CrossfixError
from localization.photos import SUFFIXES as PHOTO_SUFFIXES
from localization.profiles import CameraProfile
from webapp import limits
from webapp.accounts.authentication import person
from webapp.accounts.services import find_user
from webapp.maps.models import Map
from webapp.maps.services import remove_map as remove_project_map
from webapp.maps.sidecars import SIDECAR_SUFFIXES
from webapp.projects import services
from webapp.projects.access import membership_for, project_for, projects_for
from webapp.projects.forms import CameraForm, MemberForm, NameForm, SettingsForm
from webapp.projects.models import Role


def project_list(request: HttpRequest) -> HttpResponse:
    form = NameForm(request.POST or None)
    if form.is_valid():
        project = services.create_project(form.cleaned_data["name"], person(request.user))
        return redirect("project", project.pk)
    return render(request, "projects/list.html", {"form": form, "projects": projects_for(request)})


def workspace(request: HttpRequest, project_id: int) -> HttpResponse:
    project = project_for(request, project_id)
    config = {
        "api": reverse("api-project", args=[project.pk]),
        "signIn": reverse("sign-in"),
        "photoBytes": limits.PHOTO_BYTES,
        "photoSuffixes": sorted(PHOTO_SUFFIXES),
        "sidecarSuffixes": SIDECAR_SUFFIXES,
    }
    return render(request, "projects/workspace.html", {"project": project, "config": config})


def project_settings(request: HttpRequest, project_id: int) -> HttpResponse:
    membership = membership_for(request, project_id)
    project = membership.project
    form = SettingsForm(request.POST or None, initial=project.options | {"name": project.name})
    form.offer(project.options["profiles"])
    if form.is_valid():
        options = dict(form.cleaned_data)
        again = services.update_project(project, options.pop("name"), options)
        messages.success(
            request, "Saved. Every photo will be located again." if again else "Saved."
        )
        return redirect("project-settings", project.pk)
    context = {
        "project": project,
        "form": form,
        "camera_form": CameraForm(prefix="profile"),
        "member_form": MemberForm(),
        "memberships": project.memberships.select_related("user").order_by("user__username"),
        "is_admin": membership.role == Role.ADMIN,
        "map": Map.objects.filter(project=project).first(),
    }
    return render(request, "projects/settings.html", context)


@require_POST
def save_camera(request: HttpRequest, project_id: int) -> HttpResponse:
    project, form = project_for(request, project_id), CameraForm(request.POST, prefix="profile")
    if form.is_valid():
        try:
            profile = CameraProfile.from_json(form.cleaned_data)
            services.set_camera(project, profile.name, profile)
            messages.success(request, "Saved. Every photo will be located again.")
        except CrossfixError as error:
            _show(request, error)
    for name, errors in form.errors.items():
        messages.error(request, f"{form[name].label}: {errors[0]}")
    return redirect("project-settings", project.pk)


@require_POST
def remove_camera(request: HttpRequest, project_id: int) -> HttpResponse:
    services.set_camera(project_for(request, project_id), request.POST.get("name", ""), None)
    return redirect("project-settings", project_id)


@require_POST
def add_member(request: HttpRequest, project_id: int) -> HttpResponse:
    project = project_for(request, project_id, admin=True)
    form = MemberForm(request.POST)
    if not form.is_valid():
        messages.error(request, "Give an account name and a role.")
        return redirect("project-settings", project.pk)
    try:
        user = find_user(form.cleaned_data["username"])
        services.set_member(project, user, form.cleaned_data["role"])
        messages.success(request, f"{user} is now an {form.cleaned_data['role']} of this project.")
    except CrossfixError as error:
        _show(request, error)
    return redirect("project-settings", project.pk)


@require_POST
def remove_member(request: HttpRequest, project_id: int, user_id: int) -> HttpResponse:
    project = project_for(request, project_id, admin=True)
    try:
        services.remove_member(get_object_or_404(project.memberships, user_id=user_id))
        if user_id == request.user.pk:
            return redirect("projects")
    except CrossfixError as error:
        _show(request, error)
    return redirect("project-settings", project.pk)


@require_POST
def remove_map(request: HttpRequest, project_id: int) -> HttpResponse:
    remove_project_map(project_for(request, project_id, admin=True))
    return redirect("project", project_id)


@require_POST
def delete_project(request: HttpRequest, project_id: int) -> HttpResponse:
    project = project_for(request, project_id, admin=True)
    services.delete_project(project)
    messages.success(request, f"{project.name} was deleted.")
    return redirect("projects")


def _show(request: HttpRequest, error: CrossfixError) -> None:
    messages.error(request, f"{error.message} {error.hint}")
