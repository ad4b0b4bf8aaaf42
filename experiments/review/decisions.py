from experiments.services.review import decide

__all__ = ["decide"]
