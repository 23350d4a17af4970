"""Gives photos from before batches and reviews their batch, and the columns that lists read."""

import django.db.models.deletion
import numpy as np
from django.conf import settings
from django.db import migrations, models

from localization.frames import MapFrame
from localization.posed import CAMERA_FIELDS, Posed, camera_of
from webapp.photos.models import sort_name


def fill(apps, _):  # type: ignore[no-untyped-def]
    Photo, Candidate = apps.get_model("photos", "Photo"), apps.get_model("jobs", "Candidate")
    for project in apps.get_model("projects", "Project").objects.all():
        overhead = apps.get_model("maps", "Map").objects.filter(project=project).first()
        frame = overhead and MapFrame(
            overhead.width,
            overhead.height,
            overhead.affine and tuple(overhead.affine),
            overhead.crs_wkt or None,
            overhead.given_metres_per_pixel,
        )
        for pk in list(Photo.objects.filter(project=project).values_list("id", flat=True)):
            photo = Photo.objects.get(pk=pk)
            tags = photo.description
            original = settings.MEDIA_ROOT / str(project.pk) / "photos" / photo.key.hex / "original"
            photo.batch, _ = project.batches.get_or_create(name="Earlier uploads")
            photo.size = original.stat().st_size if original.exists() else 0
            photo.sort_name = sort_name(photo.name)
            photo.device, photo.taken_s = tags["device"], tags["taken_s"]
            photo.batch.entries.create(
                name=photo.name, size=photo.size, sha256=photo.sha256, outcome="accepted"
            )
            if frame and frame.crs_wkt and tags["lat"] is not None:
                xy_px = np.nan_to_num(frame.from_lon_lat(tags["lon"], tags["lat"]), nan=1e9)
                photo.gps_x, photo.gps_y = xy_px = xy_px.clip(-1e9, 1e9)
                outside_px = xy_px - xy_px.clip(0, (frame.width, frame.height))
                photo.off_map = bool(np.linalg.norm(outside_px * frame.metres_per_pixel) > 30)
            photo.queue_rank = {"uncertain": 0, "failed": 2, "located": 4}.get(photo.status)
            firsts = Candidate.objects.filter(job__photo=photo, job__is_latest=True, rank=1)
            if first := firsts.first():
                photo.x, photo.y, photo.theta = first.x_px, first.y_px, first.theta_rad
                photo.queue_rank += first.confidence_pose
                photo.trusted, kind = photo.status == "located", first.job.result["camera"]
                photo.camera = {"kind": kind} | {key: first.details[key] for key in CAMERA_FIELDS}
                seen_m = Posed(frame, camera_of(tags, kind, photo.camera)).seen_m
                photo.reach_px = photo.trusted * seen_m / min(frame.metres_per_pixel)
            photo.save()


class Migration(migrations.Migration):
    dependencies = [
        ("photos", "0003_workspace"),
        ("maps", "0002_workspace"),
        ("jobs", "0003_workspace"),
    ]

    operations = [
        migrations.RunPython(fill, migrations.RunPython.noop),
        migrations.AlterField(
            model_name="photo",
            name="batch",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="photos",
                to="photos.batch",
            ),
        ),
    ]
