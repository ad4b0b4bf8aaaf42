from django.apps import AppConfig


class ExperimentsConfig(AppConfig):
    name = "experiments"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from experiments.services.approval import IterationReview
        from experiments.services.review import register_kind

        register_kind("iteration", IterationReview())
