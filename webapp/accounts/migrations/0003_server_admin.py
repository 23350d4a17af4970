"""The first account becomes the server's admin, as it does in a new installation."""

from django.db import migrations


def promote(apps, _):  # type: ignore[no-untyped-def]
    people = apps.get_model("accounts", "User").objects.filter(is_demo=False)
    people.filter(pk__in=people.order_by("id").values("id")[:1]).update(is_staff=True)


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_workspace")]

    operations = [migrations.RunPython(promote, migrations.RunPython.noop)]
