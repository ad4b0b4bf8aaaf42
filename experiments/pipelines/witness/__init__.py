from experiments.pipelines.witness.pipeline import WitnessPipeline

__all__ = ["WitnessPipeline"]
