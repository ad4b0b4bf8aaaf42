from django.apps import AppConfig


class ExperimentsConfig(AppConfig):
    name = "experiments"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from experiments.review import kinds
        from experiments.services.approval import IterationReview

        kinds.register("iteration", IterationReview())
