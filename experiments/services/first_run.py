from experiments.services.start import start_practice_campaign

__all__ = ["start_practice_campaign"]
