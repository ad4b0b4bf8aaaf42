from experiments.services.review import register_kind as register

__all__ = ["register"]
