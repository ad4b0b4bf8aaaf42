from experiments.models import Work
from experiments.services.experiments import create_experiment
from experiments.services.limits import Limits
from experiments.services.start import start_campaign

STEPS = 4


def start_practice_campaign() -> Work:
    """Gives a new site something to review: the built-in problems on the simulated model, which costs nothing."""
    return start_campaign(create_experiment("practice-tour"), STEPS, Limits())
