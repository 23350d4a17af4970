"""Fills a project with many photos that have results. Their pictures are a few files, reused."""

import uuid
from pathlib import Path

import numpy as np
from django.db import transaction

from localization.sites import read_site
from webapp.accounts.models import User
from webapp.jobs.models import Candidate, Job, State
from webapp.maps.services import require_map
from webapp.photos import standing
from webapp.photos.models import Photo, Review, sort_name
from webapp.projects.importing import import_site
from webapp.projects.models import Project
from webapp.reviews import decisions

_AT_ONCE, _BATCHES = 5000, 20
_STATUSES, _SHARES = ("located", "uncertain", "failed"), (0.7, 0.28, 0.02)
_FIELDS = {"perspective": (1.6, 90, 70), "panorama": (2.2, 90, 360), "drone": (90, 0, 70)}


def crowded_project(site: Path, owner: User, count: int) -> Project:
    """A tenth of the photos are reviewed, and a tenth are assigned."""
    project = import_site(site, owner, f"{count} photos").project
    poses, overhead, rng = read_site(site).poses, require_map(project), np.random.default_rng(0)
    models = list(project.photos.all())
    Job.objects.filter(map=overhead).delete()
    batches = [project.batches.create(name=f"Day {day}") for day in range(_BATCHES)]
    for start in range(0, count, _AT_ONCE):
        numbers = range(start, min(count, start + _AT_ONCE))
        sources = [models[number % len(models)] for number in numbers]
        photos = [
            Photo(
                project=project,
                batch=batches[number * _BATCHES // count],
                name=(name := f"day{number * _BATCHES // count}/IMG_{number}.jpg"),
                sort_name=sort_name(name),
                sha256=uuid.uuid4().hex * 2,
                size=number,
                device=source.device,
                taken_s=1.7e9 + 5 * number,
                description=source.description,
                assignee=owner if number % 10 == 3 else None,
            )
            for number, source in zip(numbers, sources, strict=True)
        ]
        for photo, source in zip(photos, sources, strict=True):
            photo.folder.symlink_to(source.folder)
        kinds = [poses[source.name]["camera"] for source in sources]
        with transaction.atomic():
            _give_results(project, Photo.objects.bulk_create(photos), kinds, rng)
    Photo.objects.filter(pk__in=[each.pk for each in models]).delete()
    return project


def _give_results(
    project: Project, photos: list[Photo], kinds: list[str], rng: np.random.Generator
) -> None:
    overhead, error = require_map(project), {"code": 4002, "message": "Blank.", "hint": "Retake."}
    jobs = Job.objects.bulk_create(
        Job(
            photo=photo,
            map=overhead,
            options=project.options,
            state=State.DONE,
            walked=True,
            result={"status": status, "camera": kind, "model": "none", "notes": []}
            | ({"error": error} if status == "failed" else {}),
        )
        for photo, kind, status in zip(
            photos, kinds, rng.choice(_STATUSES, len(photos), p=_SHARES).tolist(), strict=True
        )
    )
    names = ("height_m", "tilt_deg", "field_of_view_deg")
    Candidate.objects.bulk_create(
        Candidate(
            job=job,
            rank=rank,
            x_px=rng.uniform(0, overhead.width),
            y_px=rng.uniform(0, overhead.height),
            theta_rad=rng.uniform(0, 6.28),
            retrieval_score=0.5,
            confidence_retrieval=0.5,
            confidence_pose=rng.random(),
            details=dict(zip(names, _FIELDS[kind], strict=True), bank_deg=0),
        )
        for job, kind in zip(jobs, kinds, strict=True)
        if job.result and "error" not in job.result
        for rank in (1, 2, 3)
    )
    ids = [photo.pk for photo in photos]
    standing.place_tags(project, ids)
    standing.restate(project, ids)
    user = project.memberships.get().user
    reviewed = Job.objects.filter(pk__in=[job.pk for job in jobs[::10]], candidates__rank=1)
    decisions.enter(
        project,
        [
            decisions.draft(job.photo, job, overhead, Review.ACCEPTED, 1, user=user)
            for job in reviewed.select_related("photo__project").prefetch_related("candidates")
        ],
    )
