"""A classifier of made-up support tickets, of any size, for pages and their benchmark."""

from random import Random

from experiments.problems.problem import ProblemFile, ProblemSpec
from experiments.services.experiments import create_experiment
from experiments.services.problems import import_problems

REQUESTS = {
    "billing": (
        "I was charged twice for order {}",
        "invoice {} shows the wrong VAT rate",
        "my card was declined on order {}",
    ),
    "shipping": ("parcel {} hasn't moved for a week", "order {} went to my old address", "box {} arrived crushed"),
    "returns": (
        "the jacket in order {} is too small",
        "where is the return label for order {}",
        "I want to send back order {}",
    ),
    "account": ("the reset link in mail {} has expired", "please close account {}", "I never got sign-in code {}"),
    "technical": (
        "the app shows error {} at checkout",
        "page {} of the catalogue is blank",
        "build {} crashes on start",
    ),
}
OPENINGS = ("Hello,", "Hi there,", "Sorry to write again, but", "Good morning,", "This is urgent:")
CLOSINGS = ("Can you help?", "Thanks in advance.", "I need this sorted by Friday.", "Please call me back.", "")
PROMPT = f"Route this support ticket to one queue: {', '.join(REQUESTS)}.\n\nTicket: {{{{text}}}}"


def make_tickets(name, model, size):
    pick, cases = Random(0).choice, []
    for number in range(size):
        queue = pick(list(REQUESTS))
        text = f"{pick(OPENINGS)} {pick(REQUESTS[queue]).format(10_000 + number)}. {pick(CLOSINGS)}".strip()
        cases.append(
            ProblemSpec(f"ticket-{number}", {"text": text, "expected": queue}, pick(("email", "chat", "form")))
        )
    problem_set = import_problems(name, ProblemFile("cases", cases)).problem_set
    made = {"settings": {"check": "label"}, "templates": {"user": PROMPT}}
    return create_experiment(name, kind="prompt", problem_set=problem_set, model=model, **made)
