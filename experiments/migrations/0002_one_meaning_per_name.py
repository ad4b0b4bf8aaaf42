import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("experiments", "0001_initial")]

    operations = [
        migrations.AlterModelTable("Reply", "experiments_reply"),
        migrations.AlterModelTable("Refusal", "experiments_refusal"),
        migrations.RenameModel("Reply", "StoredReply"),
        migrations.AlterModelOptions("StoredReply", {"verbose_name_plural": "stored replies"}),
        migrations.RenameModel("Refusal", "InvalidProposal"),
        migrations.AlterField(
            "InvalidProposal",
            "campaign",
            models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="invalid_proposals", to="experiments.work"
            ),
        ),
    ]
