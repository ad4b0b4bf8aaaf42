from experiments.services.experiments import test_connection

__all__ = ["test_connection"]
