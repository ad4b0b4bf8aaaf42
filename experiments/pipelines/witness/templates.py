"""The words of the protocol: the templates that a version starts from, and the reply formats that none can change."""

from experiments.pipelines.base import Hyperparameter

DEFAULT_TEMPLATES = {
    "writer": """\
Implement this Python function, using only the standard library.

{{spec}}

Another programmer is implementing it without seeing your work. Propose {{witnesses}} witnesses: examples of a call \
and its result. Each implementation will be run on the other's witnesses.""",
    "revision": """\
You have answered once already, and your work needs another look.

{{code}}

The shared spec is settled as follows, and your function must satisfy all of it.

{{frozen}}

{{feedback}}

Send the whole function again. Add a witness only where the shared spec leaves something open.""",
    "resolver": """\
Two programmers implemented this Python function, and they differ on some calls.

{{spec}}

{{frozen}}

For each dispute, pick the result that the function's author most likely meant. Stay consistent with what is settled.

{{disputes}}""",
    "rule": """\
Two programmers are implementing this Python function.

{{spec}}

{{frozen}}

These calls are settled, yet they keep coming back as disputes.

{{disputes}}

State one general rule that explains the settled results, so that both programmers can apply it to any input.""",
}

# For each template: the placeholders that it must have, and the others that it may have.
REQUIRED = {
    "writer": {"spec"},
    "revision": {"code", "frozen", "feedback"},
    "resolver": {"spec", "frozen", "disputes"},
    "rule": {"spec", "frozen", "disputes"},
}
OPTIONAL = {"spec", "function", "witnesses"}

WRITER_FORMAT = """\
Reply with one Python code block: the function, then your witnesses, one to a line, in either form:
assert {function}(...) == result
with pytest.raises(ValueError): {function}(...)"""
RESOLVER_FORMAT = """\
Reply with one line for each dispute: its number, the letter that you pick and a short reason, in the form
NUMBER: LETTER - reason"""
RULE_FORMAT = 'Reply with "Rule:" and then the rule, in one or two sentences.'
REPAIR = "Your reply could not be read. {reason} Try again."
NO_WITNESS = "It has the function, but no witness written as Python."

HYPERPARAMETERS = {
    "max_rounds": Hyperparameter(3, "The most rounds that the writers get.", 1, 5),
    "witnesses": Hyperparameter(4, "How many witnesses each writer is asked for.", 1, 12),
    "escalation": Hyperparameter(
        True, "Show writers what they broke, and ask for a general rule when a dispute returns."
    ),
}

RULES = """\
Two writers independently implement a function from its `def` line and docstring (template `writer`). Each proposes \
witnesses: a call and its result. Both implementations run on every witness. Where all agree, the witness is frozen. \
Otherwise the resolver picks a result (template `resolver`), and its ruling is frozen. A writer that misses a frozen \
witness revises (template `writer`, then `revision`) and may add witnesses, for up to max_rounds rounds.
With escalation, a writer is shown each frozen witness that it breaks, and a dispute that returns makes the resolver \
state a general rule (template `rule`), which joins the shared spec.
convergence is 1 if both final implementations pass every frozen witness, no dispute is open and each writer \
contributed a witness. correctness is the share of hidden inputs on which the implementations match a hidden \
reference, converged or not. mtok and rounds are costs.
The reply formats are fixed and are added after each template and its guidance."""
