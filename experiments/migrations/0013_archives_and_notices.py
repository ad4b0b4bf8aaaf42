from typing import Any

from django.db import migrations, models


def mark_as_from_files(apps: Any, schema_editor: Any) -> None:
    """Until now a reload made the set the same as its file, so the next one still applies every row."""
    sets = apps.get_model("experiments", "Experiment").objects.exclude(source_file="").values("problem_set")
    problems = apps.get_model("experiments", "Problem").objects.filter(problem_set__in=sets, retired=False)
    problems.update(digest_in_file="unknown")


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0012_included_items_and_unaffordable_calls"),
    ]

    operations = [
        migrations.CreateModel(
            name="Notice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("occasion", models.CharField(max_length=200, unique=True)),
                ("tries", models.PositiveSmallIntegerField(default=0)),
                ("due_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="experiment",
            name="archived",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="problem",
            name="critical_in_file",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="problem",
            name="digest_in_file",
            field=models.CharField(blank=True, db_default="", default="", max_length=32),
        ),
        migrations.AddField(
            model_name="problemset",
            name="archived",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.RunPython(mark_as_from_files, migrations.RunPython.noop),
    ]
