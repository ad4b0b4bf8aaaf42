from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0002_submissions"),
    ]

    operations = [
        migrations.AddField(
            model_name="signinattempt",
            name="source",
            field=models.CharField(default="", max_length=64),
        ),
    ]
