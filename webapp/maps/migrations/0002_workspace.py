import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("maps", "0001_initial"),
        ("projects", "0002_workspace"),
    ]

    operations = [
        migrations.CreateModel(
            name="AssetLayer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=500)),
                ("features", models.JSONField()),
                ("count", models.PositiveIntegerField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.RemoveField(
            model_name="mapupload",
            name="project",
        ),
        migrations.AddField(
            model_name="map",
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
            model_name="map",
            name="first_sha256",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="map",
            name="imagery_date",
            field=models.DateField(null=True),
        ),
        migrations.AddField(
            model_name="map",
            name="is_current",
            field=models.BooleanField(default=True),
        ),
        migrations.AddField(
            model_name="map",
            name="is_scaled",
            field=models.BooleanField(default=True),
        ),
        migrations.AddField(
            model_name="map",
            name="report",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="map",
            name="version",
            field=models.PositiveIntegerField(default=1),
        ),
        migrations.AlterField(
            model_name="map",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="maps",
                to="projects.project",
            ),
        ),
        migrations.AddConstraint(
            model_name="map",
            constraint=models.UniqueConstraint(
                fields=("project", "version"), name="map_version_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="map",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_current", True)),
                fields=("project",),
                name="one_current_map",
            ),
        ),
        migrations.AddField(
            model_name="assetlayer",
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
            model_name="assetlayer",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="asset_layers",
                to="projects.project",
            ),
        ),
        migrations.DeleteModel(
            name="MapUpload",
        ),
    ]
