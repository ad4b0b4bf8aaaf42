from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.db import models

from experiments.models.append_only import AppendOnly
from experiments.models.bulk import in_chunks
from experiments.models.experiments import Experiment
from experiments.models.problems import ProblemRevision
from experiments.models.trials import Trial

# (revision, answer digest) → the name of a value → the person's grade, as a trace keeps it
InForce = dict[tuple[int, str], dict[str, dict[str, Any]]]


class CorrectionQuerySet(models.QuerySet["Correction"]):
    def in_force(self, answer_digests: Iterable[str]) -> InForce:
        found: InForce = defaultdict(dict)
        wanted = sorted(set(answer_digests).intersection(self.values_list("answer_digest", flat=True)))
        for chunk in in_chunks(wanted):
            for row in self.filter(answer_digest__in=chunk).select_related("user").order_by("id"):
                grades = found[row.revision_id, row.answer_digest]
                grades[row.name] = {"value": row.value, "by": row.user.username, "at": row.created_at.isoformat()}
                if row.value is None:
                    del grades[row.name]
        return found


class Correction(AppendOnly):
    """A person's grade of one answer to one case. The latest counts instead of the check's, wherever that answer is."""

    experiment = models.ForeignKey(Experiment, models.PROTECT, related_name="corrections", db_index=False)
    revision = models.ForeignKey(ProblemRevision, models.PROTECT, related_name="+")
    answer_digest = models.CharField(max_length=32)
    name = models.CharField(max_length=100)  # The metric's.
    value = models.FloatField(null=True)  # Null takes back the earlier ones.
    blind = models.BooleanField(default=False)  # The answer was dealt at random, without the check's grade.
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="+")  # Where the person saw it.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    objects = CorrectionQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["experiment", "revision", "answer_digest"])]

    def __str__(self) -> str:
        return f"{self.name} of trial {self.trial_id}"
