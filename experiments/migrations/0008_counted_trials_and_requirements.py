from django.apps.registry import Apps
from django.db import migrations, models


def bring_verdicts_up_to_date(apps: Apps, _: object) -> None:
    # No break was tolerated by default, so a stored 0 was seldom anyone's choice.
    apps.get_model("experiments", "Experiment").objects.filter(tolerated_breaks=0).update(tolerated_breaks=None)
    apps.get_model("experiments", "ReviewItem").objects.filter(verdict="better").update(passed=True)
    measurements = apps.get_model("experiments", "Measurement").objects
    for pk, report, policy in measurements.values_list("pk", "report", "iteration__policy").iterator():
        passed = report["no_worse"] if policy.get("require") == "no-worse" else report["verdict"] == "better"
        added = {"passed": passed, "fixed": report["gained"], "missed_loss": None, "tried": None}
        measurements.filter(pk=pk).update(report=added | report)


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0007_grades_in_traces"),
    ]

    operations = [
        migrations.AddField(
            model_name="measurement",
            name="counted",
            field=models.ManyToManyField(related_name="+", to="experiments.trial"),
        ),
        migrations.AddField(
            model_name="reviewitem",
            name="passed",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="trial",
            name="outdated",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="experiment",
            name="tolerated_breaks",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.RunPython(bring_verdicts_up_to_date, migrations.RunPython.noop),
    ]
