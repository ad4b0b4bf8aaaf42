from experiments.providers.practice.provider import PracticeProvider

__all__ = ["PracticeProvider"]
