from experiments.practice.provider import PracticeProvider

__all__ = ["PracticeProvider"]
