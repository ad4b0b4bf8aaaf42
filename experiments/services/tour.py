"""What a new site has to review. Both examples use the simulated model, which costs nothing."""

from dataclasses import replace
from pathlib import Path

from django.contrib.auth.models import User
from django.db import transaction

from experiments.models import Experiment, Iteration
from experiments.problems.files import read_problems
from experiments.services.experiments import create_experiment
from experiments.services.limits import Limits
from experiments.services.problems import free_set_name, import_problems
from experiments.services.start import propose, start_campaign

CASES = Path(__file__).parents[1] / "starters" / "tour" / "cases.csv"
CLASSIFIER = "practice-classifier"
SYSTEM = "You sort the messages that a bicycle shop gets into four queues: delivery, refund, repair and account.\n"
ADVICE = "Reply with the label only, in lower case.\n"
REASON = (
    "Ask for the label alone. Replies that wrap it in a greeting can't be routed.\n\n"
    "This is an example: the messages are invented, and the answers are simulated."
)
CAMPAIGN_STEPS = 4


def is_first_start() -> bool:
    """Examples that somebody has deleted don't come back."""
    return not (Experiment.objects.exists() or User.objects.exclude(last_login=None).exists())


@transaction.atomic
def start_tour() -> None:
    propose_to_classifier()
    start_campaign(create_experiment("practice-tour"), CAMPAIGN_STEPS, Limits())


def propose_to_classifier() -> Iteration:
    experiment = create_experiment(
        CLASSIFIER,
        kind="prompt",
        problem_set=import_problems(free_set_name("bicycle-shop"), read_problems(CASES)).problem_set,
        settings={"check": "exact"},
        templates={"system": SYSTEM, "user": "Which queue is this message for?\n\n{{message}}\n"},
    )
    live = experiment.live_version.spec
    candidate = replace(live, templates={**live.templates, "system": SYSTEM + ADVICE})
    return propose(experiment, candidate, REASON, None, Limits())
