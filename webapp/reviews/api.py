from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework import serializers
from rest_framework.response import Response

from localization.frames import PixelPose
from webapp import limits
from webapp.chunks import chunks
from webapp.errors import BadRequest, Conflict, Forbidden
from webapp.maps.models import current_map
from webapp.maps.services import require_map
from webapp.photos.api import photo_for
from webapp.photos.describing import details_json
from webapp.photos.models import Photo, Review
from webapp.photos.selection import Filters, describe, select, selected_ids
from webapp.projects.models import Can
from webapp.reviews import dashboard, decisions, holding, samples
from webapp.reviews.evidence_api import Camera
from webapp.reviews.models import Reason, Sample
from webapp.routing import Call, created, endpoint
from webapp.shapes import Finite, Id, Listed, Pose, Shape


class Next(Filters):
    after = Id(default=0, help_text="Go on after the photo with this id.")
    after_rank = Finite(allow_null=True, default=None, help_text="That photo's `queue_rank`.")
    count = serializers.IntegerField(min_value=0, max_value=5, default=1)


class Holds(Shape):
    hold = Listed(child=Id(), max_length=20, default=list)
    release = Listed(child=Id(), max_length=20, default=list)


class Assignment(Filters):
    to = Listed(child=Id(), max_length=100, help_text="The reviewers' user ids.")


class Seen(Shape):
    revision = Id(help_text="The photo's, as you last saw it.")


class NewDecision(Seen):
    verdict = serializers.ChoiceField([Review.ACCEPTED, Review.REJECTED, Review.FLAGGED])
    rank = Id(required=False)
    pose = Pose(required=False)
    camera = Camera(required=False, help_text="As a snap gave it.")
    reason = serializers.ChoiceField(Reason.values, required=False)
    note = serializers.CharField(max_length=limits.NOTE_CHARS, allow_blank=True, required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        verdict, placed = attrs["verdict"], "rank" in attrs or "pose" in attrs
        if verdict != Review.FLAGGED and placed != (verdict == Review.ACCEPTED):
            raise serializers.ValidationError("Accepting takes a rank or a pose; rejecting, none.")
        if ("reason" in attrs) != (verdict == Review.FLAGGED):
            raise serializers.ValidationError("A flag takes a reason, and nothing else does.")
        return attrs | ({"pose": PixelPose(**attrs["pose"])} if "pose" in attrs else {})


@endpoint("POST", Can.REVIEW, Next, slow=True)
def take_next(call: Call) -> dict[str, Any]:
    project = call.project
    photos = select(project, {"review": Review.PENDING} | call.data)
    rank = call.data["after_rank"]
    after = None if rank is None else (rank, call.data["after"])
    ids = holding.take(project, photos, call.user, after, call.data["count"])
    taken = project.photos.in_bulk(ids)
    return {
        "photos": details_json([taken[pk] for pk in ids if pk in taken], current_map(project)),
        "remaining": holding.open_to(photos, call.user).count(),
    }


@endpoint("POST", Can.REVIEW, Holds)
def change_holds(call: Call) -> dict[str, Any]:
    photos, wanted = call.project.photos.all(), call.data["hold"]
    holding.release(photos, call.user, call.data["release"])
    others = photos.filter(pk__in=set(wanted) - set(holding.hold(photos, call.user, wanted)))
    return {"held_by_others": dict(others.values_list("id", "held_by__username"))}


@endpoint("POST", Can.REVIEW, Assignment)
def assign(call: Call) -> dict[str, Any]:
    """Each reviewer gets one run of the photos, so that neighbouring shots stay together."""
    able = call.project.memberships.filter(role__in=Can.REVIEW.value, user__in=call.data["to"])
    users = [membership.user for membership in able.select_related("user").order_by("user")]
    if len(users) < len(set(call.data["to"])):
        raise BadRequest("Photos can be assigned only to reviewers and admins.", "Check the ids.")
    ids, shares = selected_ids(call.project, call.data), [*users] if users else [None]
    for index, user in enumerate(shares):
        start, end = (len(ids) * edge // len(shares) for edge in (index, index + 1))
        for part in chunks(ids[start:end]):
            Photo.objects.filter(pk__in=part).update(assignee=user)
    call.project.next_revision()
    names = ", ".join(map(str, users)) or "nobody"
    call.record("assigned", f"{describe(len(ids), call.data)} to {names}")
    return {"assigned": len(ids)}


@endpoint("POST", Can.REVIEW, NewDecision)
def decide(call: Call, photo_id: int) -> Response:
    photo, fields = _unchanged(call, photo_id), dict(call.data)
    del fields["revision"]
    job, overhead = photo.jobs.filter(is_latest=True).first(), require_map(call.project)
    if fields["verdict"] == Review.REJECTED and not (job and job.result):
        raise Conflict(f"{photo} has no result to reject yet.", "Wait until it is located.")
    decision = decisions.draft(photo, job, overhead, user=call.user, **fields)
    decisions.enter(call.project, [decision])
    terms = (photo.name, decision.get_reason_display(), decision.note)
    call.record(decision.verdict, ": ".join(filter(None, terms)))
    return created(details_json([photo_for(call, photo_id)], overhead)[0])


@endpoint("POST", Can.REVIEW, Seen)
def undo(call: Call, photo_id: int) -> dict[str, Any]:
    photo = _unchanged(call, photo_id)
    if photo.decision is None:
        raise Conflict(f"{photo} has no decision to undo.", "Nothing was changed.")
    _require_own(call, photo.decision.user_id)
    decisions.undo(call.project, [photo.decision], call.user)
    call.record("undid a decision", photo.name)
    return details_json([photo_for(call, photo_id)], current_map(call.project))[0]


@endpoint("POST", Can.REVIEW, Filters)
def draw_sample(call: Call) -> Response:
    sample = samples.draw(call.project, select(call.project, call.data), call.user)
    call.record("drew a sample", f"from {describe(len(sample.photo_ids), call.data)}")
    return created(samples.progress(sample))


@endpoint("GET", Can.REVIEW)
def show_sample(call: Call, sample_id: int) -> dict[str, Any]:
    return samples.progress(_sample_for(call, sample_id))


@endpoint("POST", Can.REVIEW)
def accept_sample(call: Call, sample_id: int) -> dict[str, Any]:
    sample = _sample_for(call, sample_id)
    if sample.user_id != call.user.pk:
        raise Forbidden("That is another reviewer's sample.", "Draw your own.")
    call.record("accepted in bulk", f"{samples.accept(sample, call.user)} photos by {sample}")
    return samples.progress(sample)


@endpoint("POST", Can.REVIEW)
def undo_sample(call: Call, sample_id: int) -> dict[str, Any]:
    sample = _sample_for(call, sample_id)
    _require_own(call, sample.user_id)
    call.record("undid in bulk", f"{samples.undo(sample, call.user)} photos by {sample}")
    return samples.progress(sample)


@endpoint("GET", Can.MANAGE)
def show_dashboard(call: Call) -> dict[str, Any]:
    return dashboard.figures(call.project)


def _unchanged(call: Call, photo_id: int) -> Photo:
    photo = photo_for(call, photo_id)
    decisions.require_unchanged(photo, call.user, call.data["revision"])
    return photo


def _require_own(call: Call, user_id: int) -> None:
    if user_id != call.user.pk and not call.can(Can.MANAGE):
        raise Forbidden("That is another reviewer's decision.", "Make your own in its place.")


def _sample_for(call: Call, sample_id: int) -> Sample:
    return get_object_or_404(call.project.samples, pk=sample_id)
