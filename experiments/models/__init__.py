from experiments.models.experiments import Activation, Experiment, Version
from experiments.models.iterations import Iteration, Measurement, ProblemResult, Refusal
from experiments.models.problems import Problem, ProblemRevision, ProblemSet
from experiments.models.review import Comment, Decision, ReviewItem
from experiments.models.trials import Reply, Run, Trace, Trial
from experiments.models.work import Lease, Work

__all__ = [
    "Activation",
    "Comment",
    "Decision",
    "Experiment",
    "Iteration",
    "Lease",
    "Measurement",
    "Problem",
    "ProblemResult",
    "ProblemRevision",
    "ProblemSet",
    "Refusal",
    "Reply",
    "ReviewItem",
    "Run",
    "Trace",
    "Trial",
    "Version",
    "Work",
]
