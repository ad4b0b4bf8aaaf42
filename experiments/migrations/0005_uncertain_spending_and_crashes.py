from django.apps.registry import Apps
from django.db import migrations, models


def count_what_is_stored(apps: Apps, _: object) -> None:
    work, trials = (apps.get_model("experiments", name).objects for name in ("Work", "Trial"))
    for work_id, count in trials.filter(status="RUNTIME_ERROR").values_list("work").annotate(models.Count("id")):
        work.filter(pk=work_id).update(trials_crashed=count)
    priced_commands = trials.filter(experiment__pipeline_kind="command", state="done", work__unpriced_trials=0)
    for work_id, dearest in priced_commands.values_list("work").annotate(models.Max("cost")):
        work.filter(pk=work_id).update(dearest_trial=dearest)


class Migration(migrations.Migration):
    dependencies = [
        ("experiments", "0004_restored_problems_and_prompt_places"),
    ]

    operations = [
        migrations.AddField(
            model_name="lease",
            name="waiting_for",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="work",
            name="cache_saving",
            field=models.FloatField(default=0.0),
        ),
        migrations.AddField(
            model_name="work",
            name="costs_seen",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="work",
            name="dearest_trial",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="work",
            name="flex_saving",
            field=models.FloatField(default=0.0),
        ),
        migrations.AddField(
            model_name="work",
            name="limits_given",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="work",
            name="trials_crashed",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="work",
            name="uncertain_calls_cost",
            field=models.FloatField(default=0.0),
        ),
        migrations.AddField(
            model_name="work",
            name="uncertain_tokens",
            field=models.BigIntegerField(default=0),
        ),
        migrations.RunPython(count_what_is_stored, migrations.RunPython.noop),
    ]
