from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate, post_save


class CoachConfig(AppConfig):
    name = "coach"

    def ready(self) -> None:
        from coach.ratchet.approval import KIND, RecommendationKind
        from experiments.services.review import register_kind

        register_kind(KIND, RecommendationKind())
        post_save.connect(_went_live, sender="experiments.Activation")
        post_migrate.connect(_migrated, sender=self)


def _went_live(instance: Any, **_: Any) -> None:
    from coach.ratchet.approval import follow_experiment

    follow_experiment(instance.experiment_id)


def _migrated(plan: Any = (), **_: Any) -> None:
    """A new release may count differently. This needs its code, which a migration must not use."""
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    from coach.models import Project
    from coach.ratchet.approval import mark_stale
    from coach.ratchet.recommend import recount

    if not plan:
        return
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        return
    for project in Project.objects.filter(recommendations__item__state="awaiting").distinct():
        mark_stale(project)
        recount(project)
