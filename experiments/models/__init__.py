from experiments.models.corrections import Correction
from experiments.models.experiments import Activation, Experiment, Version
from experiments.models.iterations import CaseIndex, InvalidProposal, Iteration, Measurement, ProblemResult, Search
from experiments.models.notices import Notice
from experiments.models.problems import Absence, Problem, ProblemRevision, ProblemSet
from experiments.models.review import Comment, Decision, ReviewItem
from experiments.models.trials import Run, StoredReply, Trace, Trial
from experiments.models.work import Lease, Work

__all__ = [
    "Absence",
    "Activation",
    "CaseIndex",
    "Comment",
    "Correction",
    "Decision",
    "Experiment",
    "InvalidProposal",
    "Iteration",
    "Lease",
    "Measurement",
    "Notice",
    "Problem",
    "ProblemResult",
    "ProblemRevision",
    "ProblemSet",
    "ReviewItem",
    "Run",
    "Search",
    "StoredReply",
    "Trace",
    "Trial",
    "Version",
    "Work",
]
