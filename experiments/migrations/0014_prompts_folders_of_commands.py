from typing import Any

from django.db import migrations


def name_the_folders(apps: Any, schema_editor: Any) -> None:
    """Until now a command's prompts folder was only listed as no part of it, after its own file and its cases."""
    for experiment in apps.get_model("experiments", "Experiment").objects.filter(pipeline_kind="command"):
        settings = experiment.settings
        if "prompts" not in settings and (folder := settings.get("not_program", [])[2:3]):
            settings["prompts_folder"] = folder[0]
            experiment.save(update_fields=["settings"])


class Migration(migrations.Migration):
    dependencies = [("experiments", "0013_archives_and_notices")]

    operations = [migrations.RunPython(name_the_folders, migrations.RunPython.noop)]
