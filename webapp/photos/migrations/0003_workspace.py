import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("photos", "0002_workspace"),
        ("projects", "0002_workspace"),
        ("reviews", "0001_workspace"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="photo",
            name="decision",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="standing_for",
                to="reviews.decision",
            ),
        ),
        migrations.AddField(
            model_name="photo",
            name="deletion",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="projects.deletion",
            ),
        ),
        migrations.AddField(
            model_name="photo",
            name="device",
            field=models.CharField(default="", max_length=500),
        ),
        migrations.AddField(
            model_name="photo",
            name="gps_x",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="photo",
            name="gps_y",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="photo",
            name="held_by",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="photo",
            name="held_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="photo",
            name="off_map",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="photo",
            name="options",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="photo",
            name="position",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="photo",
            name="queue_rank",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="photo",
            name="reach_px",
            field=models.FloatField(default=0),
        ),
        migrations.AddField(
            model_name="photo",
            name="review",
            field=models.CharField(
                choices=[
                    ("pending", "Not reviewed"),
                    ("accepted", "Accepted"),
                    ("corrected", "Corrected"),
                    ("rejected", "None of these"),
                    ("flagged", "Flagged"),
                ],
                default="pending",
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="photo",
            name="size",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="photo",
            name="sort_name",
            field=models.CharField(default="", max_length=500),
        ),
        migrations.AddField(
            model_name="photo",
            name="taken_s",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="photo",
            name="theta",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="photo",
            name="trusted",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="photo",
            name="x",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="photo",
            name="y",
            field=models.FloatField(null=True),
        ),
        migrations.AlterField(
            model_name="photo",
            name="project",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="photos",
                to="projects.project",
            ),
        ),
        migrations.AlterField(
            model_name="photo",
            name="status",
            field=models.CharField(
                choices=[
                    ("located", "Located"),
                    ("uncertain", "Uncertain"),
                    ("failed", "Failed"),
                    ("running", "Locating"),
                    ("queued", "Queued"),
                    ("waiting", "Waiting for a map"),
                    ("cancelled", "Cancelled"),
                ],
                default="waiting",
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="batch",
            name="deletion",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="projects.deletion",
            ),
        ),
        migrations.AddField(
            model_name="batch",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="batches",
                to="projects.project",
            ),
        ),
        migrations.AddField(
            model_name="photo",
            name="batch",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="photos",
                to="photos.batch",
            ),
        ),
        migrations.AddIndex(
            model_name="photo",
            index=models.Index(
                condition=models.Q(("deletion", None)),
                fields=[
                    "project",
                    "status",
                    "review",
                    "off_map",
                    "batch",
                    "assignee",
                    "decision",
                    "device",
                    "name",
                    "deletion",
                ],
                name="photo_counts",
            ),
        ),
        migrations.AddIndex(
            model_name="photo",
            index=models.Index(
                condition=models.Q(("deletion", None)),
                fields=[
                    "project",
                    "sort_name",
                    "id",
                    "status",
                    "review",
                    "off_map",
                    "batch",
                    "assignee",
                    "decision",
                    "device",
                    "name",
                    "deletion",
                ],
                name="photo_names",
            ),
        ),
        migrations.AddIndex(
            model_name="photo",
            index=models.Index(
                condition=models.Q(("deletion", None)),
                fields=[
                    "project",
                    "review",
                    "queue_rank",
                    "id",
                    "status",
                    "off_map",
                    "batch",
                    "assignee",
                    "decision",
                    "device",
                    "name",
                    "deletion",
                ],
                name="photo_queue",
            ),
        ),
        migrations.AddIndex(
            model_name="photo",
            index=models.Index(
                condition=models.Q(("deletion", None)),
                fields=[
                    "project",
                    "x",
                    "y",
                    "theta",
                    "trusted",
                    "reach_px",
                    "taken_s",
                    "status",
                    "review",
                    "off_map",
                    "batch",
                    "assignee",
                    "decision",
                    "device",
                    "name",
                    "deletion",
                ],
                name="photo_places",
            ),
        ),
        migrations.AddIndex(
            model_name="photo",
            index=models.Index(
                condition=models.Q(("deletion", None)),
                fields=[
                    "project",
                    "device",
                    "taken_s",
                    "status",
                    "review",
                    "off_map",
                    "batch",
                    "assignee",
                    "decision",
                    "name",
                    "deletion",
                ],
                name="photo_times",
            ),
        ),
        migrations.AddIndex(
            model_name="photo",
            index=models.Index(fields=["size"], name="photo_sizes"),
        ),
        migrations.AddConstraint(
            model_name="photo",
            constraint=models.UniqueConstraint(fields=("sha256", "project"), name="photo_once"),
        ),
        migrations.AddField(
            model_name="entry",
            name="batch",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="entries",
                to="photos.batch",
            ),
        ),
        migrations.AddConstraint(
            model_name="entry",
            constraint=models.UniqueConstraint(
                fields=("batch", "name", "size", "sha256"), name="entry_once"
            ),
        ),
    ]
