from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0002_workspace"),
        ("reviews", "0001_workspace"),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="leans_on",
            field=models.ManyToManyField(related_name="+", to="reviews.decision"),
        ),
    ]
