from django.apps import AppConfig


class CoachConfig(AppConfig):
    name = "coach"

    def ready(self) -> None:
        from coach.ratchet.approval import KIND, RecommendationKind
        from experiments.review import kinds

        kinds.register(KIND, RecommendationKind())
