"""How a project is going: throughput, outcomes, agreement and the causes of failure."""

from collections import Counter
from datetime import date, timedelta
from typing import Any

from django.db.models import Count, F, Min, Q, QuerySet
from django.db.models.fields.json import KT
from django.utils import timezone

from webapp.jobs.models import Job, Kind
from webapp.photos.models import Photo, Review, Status
from webapp.projects.models import Project
from webapp.reviews.decisions import same_pose
from webapp.reviews.models import UNDO, Decision, Reason

DAYS = 14


def failures(photos: QuerySet[Photo]) -> QuerySet[Photo]:
    """Those that got no answer, or whose first candidate a reviewer overruled."""
    wrong = Q(decision__first_was_right=False) | Q(review__in=[Review.FLAGGED, Review.REJECTED])
    # By id, so that an index finds the few and only their rows are read.
    failed = photos.filter(Q(status=Status.FAILED) | wrong)
    return Photo.objects.filter(pk__in=failed.values("id"))


def figures(project: Project) -> dict[str, Any]:
    statuses = Counter(dict(project.photos.values_list("status").annotate(Count("id"))))
    answered = sum(statuses[each] for each in (Status.LOCATED, Status.UNCERTAIN, Status.FAILED))
    reviewed = project.photos.exclude(review=Review.PENDING)
    standing = Decision.objects.filter(pk__in=reviewed.values("decision"))
    # Nobody looked at those that were accepted in bulk, or imported.
    looked_at = standing.filter(sample=None, imported=False, first_was_right__isnull=False)
    by_status = _agreement(looked_at, "model_status")
    return {
        "photos": statuses.total(),
        "located": _share(statuses[Status.LOCATED], answered),
        "reviewed": _share(reviewed.count(), statuses.total()),
        "days": _days(project),
        "agreement": {
            status: by_status.get(status, _share(0, 0))
            for status in (Status.LOCATED.value, Status.UNCERTAIN.value)
        },
        "between_reviewers": _between_reviewers(standing),
        "reviewers": [
            {"name": name} | share
            for name, share in _agreement(looked_at, "user__username").items()
        ],
        "failure_reasons": _reasons(project, standing),
        "failures": failures(project.photos.all()).count(),
    }


def _share(count: int, of: int) -> dict[str, Any]:
    # Rounded down, so that nothing short of all reads as 100%.
    return {"count": count, "of": of, "percent": 100 * count // of if of else None}


def _agreement(decisions: QuerySet[Decision], by: str) -> dict[str, dict[str, Any]]:
    right = Count("id", filter=Q(first_was_right=True))
    groups = decisions.values_list(by).annotate(right=right, all=Count("id")).order_by(by)
    return {key: _share(count, of) for key, count, of in groups}


def _between_reviewers(standing: QuerySet[Decision]) -> dict[str, Any]:
    """Over the photos that a second person decided again on the same map."""
    seconds = standing.filter(replaces__map=F("map"), replaces__sample=None)
    alike = []
    for second in seconds.exclude(replaces__user=F("user")).select_related("replaces", "map"):
        first = second.replaces.pose if second.replaces else None
        if first and second.pose and second.camera:
            alike.append(same_pose(second.map, first, second.pose, second.camera["height_m"]))
        else:
            alike.append(first == second.pose)
    return _share(sum(alike), len(alike))


def _days(project: Project) -> list[dict[str, Any]]:
    today = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
    starts = [today - timedelta(days=back) for back in reversed(range(DAYS))]

    def by_day(rows: QuerySet[Any], field: str) -> dict[date, int]:
        counts = rows.filter(**{f"{field}__gte": starts[0]}).aggregate(
            **{
                f"since_{index}": Count("id", filter=Q(**{f"{field}__gte": start}))
                for index, start in enumerate(starts)
            }
        )
        since = [*counts.values(), 0]
        return {start.date(): since[at] - since[at + 1] for at, start in enumerate(starts)}

    # A walk's results are second answers, which no worker claimed one by one.
    jobs = Job.objects.filter(map__project=project, kind=Kind.LOCATE).exclude(attempt_token="")
    decisions = Decision.objects.filter(map__project=project).exclude(verdict=UNDO)
    results, decided = by_day(jobs, "finished_at"), by_day(decisions, "at")
    return [{"day": day, "results": results[day], "decisions": decided[day]} for day in results]


def _reasons(project: Project, standing: QuerySet[Decision]) -> list[dict[str, Any]]:
    flags = standing.filter(verdict=Review.FLAGGED).values_list("reason").annotate(Count("id"))
    rows = [
        {"label": Reason(reason).label, "count": count, "filter": f"reason={reason}"}
        for reason, count in flags
    ]
    if rejected := standing.filter(verdict=Review.REJECTED).count():
        rows.append(
            {"label": "No candidate was right", "count": rejected, "filter": "review=rejected"}
        )
    failed = Job.objects.filter(
        is_latest=True, photo__in=project.photos.filter(status=Status.FAILED)
    )
    errors = failed.values(code=KT("result__error__code")).annotate(
        count=Count("id"), label=Min(KT("result__error__message"))
    )
    rows += [
        {
            "label": f"Error {row['code']}: {row['label']}",
            "count": row["count"],
            "filter": "status=failed",
        }
        for row in errors
    ]
    return sorted(rows, key=lambda row: -row["count"])
