import asyncio

from experiments.checks import Grader
from experiments.problems.problem import ProblemSpec
from experiments.providers.base import Reply


def case(expected="Paris", **columns):
    return ProblemSpec("one", {"question": "How many loaves in 2 days?", "expected": expected, **columns})


def grade(settings, problem, answer, *judge_replies, others=(), **trace):
    """Returns the grading, the trace and what the judge was asked."""
    grader, requests, replies = Grader(settings), [], iter(judge_replies)
    grader.check([problem, *others])

    async def ask(position, request):
        requests.append(request)
        return Reply(next(replies), "mock", 10, 5, 0.0)

    trace["answer"] = answer
    return asyncio.run(grader.grade(problem, trace, {"user": "{{question}}"}, ask)), trace, requests


def misgraded(check, expected, passing, failing, others=(), **trace):
    def passes(answer):
        return grade({"check": check}, case(expected), answer, others=list(map(case, others)), **trace)[0].passed

    return [answer for answer in passing if not passes(answer)] + [answer for answer in failing if passes(answer)]
