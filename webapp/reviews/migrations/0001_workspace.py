import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("maps", "0002_workspace"),
        ("photos", "0002_workspace"),
        ("projects", "0002_workspace"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Mark",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(auto_now_add=True)),
                ("u", models.FloatField()),
                ("v", models.FloatField()),
                ("on_ground", models.BooleanField(default=True)),
                ("note", models.TextField(blank=True)),
                (
                    "photo",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="marks",
                        to="photos.photo",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Sample",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("revision", models.BigIntegerField()),
                ("at", models.DateTimeField(auto_now_add=True)),
                ("photo_ids", models.JSONField()),
                ("drawn_ids", models.JSONField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="samples",
                        to="projects.project",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(auto_now_add=True)),
                ("revision", models.BigIntegerField(default=0)),
                ("verdict", models.CharField(max_length=16)),
                ("x", models.FloatField(null=True)),
                ("y", models.FloatField(null=True)),
                ("theta", models.FloatField(null=True)),
                ("camera", models.JSONField(null=True)),
                ("rank", models.PositiveSmallIntegerField(null=True)),
                ("negatives", models.JSONField(default=list)),
                (
                    "reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("wrong_place", "Wrong place"),
                            ("wrong_heading", "Wrong heading"),
                            ("look_alike", "A look-alike place"),
                            ("map_outdated", "The site has changed since the map"),
                            ("weather", "Night, weather or season"),
                            ("poor_photo", "Blurred, blocked or too close"),
                            ("off_map", "Not on this map"),
                            ("other", "Something else"),
                        ],
                        max_length=24,
                    ),
                ),
                ("note", models.TextField(blank=True)),
                ("model", models.CharField(blank=True, max_length=200)),
                ("model_status", models.CharField(blank=True, max_length=16)),
                ("first_was_right", models.BooleanField(null=True)),
                ("imported", models.BooleanField(default=False)),
                (
                    "map",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="+",
                        to="maps.map",
                    ),
                ),
                (
                    "photo",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="decisions",
                        to="photos.photo",
                    ),
                ),
                (
                    "replaces",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="reviews.decision",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "sample",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="decisions",
                        to="reviews.sample",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
