"""The judge moves from each version to its experiment, and a trace's one grade into a list of grades."""

from typing import Any

from django.db import migrations

from experiments.checks.base import Answer
from experiments.digest import digest


def move_judges(apps: Any, _: Any) -> None:
    for version in apps.get_model("experiments", "Version").objects.filter(content__models__has_key="judge"):
        experiment = version.experiment
        experiment.settings["judge"] = version.content["models"].pop("judge")
        experiment.save(update_fields=["settings"])
        version.digest = digest(version.content)
        version.save(update_fields=["content", "digest"])


def list_grades(apps: Any, _: Any) -> None:
    traces, trials = (apps.get_model("experiments", name).objects for name in ("Trace", "Trial"))
    answered = traces.filter(data__has_keys=["answer", "check"], trial__experiment__pipeline_kind="prompt")
    for pk in list(answered.values_list("pk", flat=True)):
        data = traces.get(pk=pk).data
        passed, note, judge = data.get("passed"), data.pop("note", ""), data.pop("judge", None)
        entry = {"name": "correctness", "check": "correctness", "type": data.pop("check"), "by": ""}
        entry |= {"expected": data["expected"], "value": None if passed is None else float(passed), "reason": note}
        if judge:
            entry |= {"reason": judge.pop("reasons") or note, "judge": judge}
        if passed is None:
            entry |= {"error": True, "reason": "The check failed."}
        traces.filter(pk=pk).update(data=data | {"grades": [entry]})
        trials.filter(pk=pk).update(answer_digest=Answer.of(data).digest)


class Migration(migrations.Migration):
    dependencies = [("experiments", "0006_grades_and_corrections")]
    operations = [migrations.RunPython(move_judges), migrations.RunPython(list_grades)]
