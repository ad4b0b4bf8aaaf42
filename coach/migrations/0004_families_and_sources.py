from typing import Any

import django.db.models.deletion
from django.db import migrations, models

FAMILIES = ("haiku", "sonnet", "opus", "other")


def give_turns_their_family(apps: Any, _: Any) -> None:
    """Where a session has only one."""
    for family in FAMILIES:
        others = [each for each in FAMILIES if each != family]
        sessions = apps.get_model("coach", "Session").objects.filter(calls__has_key=family)
        alone = sessions.exclude(calls__has_any_keys=others)
        apps.get_model("coach", "Turn").objects.filter(session__in=alone).update(family=family)


class Migration(migrations.Migration):
    dependencies = [
        ("coach", "0003_count_stored_sessions_again"),
    ]

    operations = [
        migrations.AddField(
            model_name="turn",
            name="family",
            field=models.CharField(blank=True, max_length=8),
        ),
        migrations.CreateModel(
            name="Source",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("stamp", models.CharField(max_length=32)),
                (
                    "project",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="coach.project"
                    ),
                ),
            ],
        ),
        migrations.RunPython(give_turns_their_family, migrations.RunPython.noop),
    ]
