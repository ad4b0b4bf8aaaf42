import asyncio
import re
from dataclasses import replace

from experiments.optimizer.findings import Attempt, Findings, TrainingTrial
from experiments.optimizer.propose import propose
from experiments.pipelines.prompts import VersionSpec
from experiments.pipelines.registry import build_pipeline
from experiments.practice import PracticeProvider, advice
from experiments.problems.problem import ProblemSpec
from experiments.providers.base import Origin, Request
from tests.experiments.pipelines.witness.harness import PIPELINE
from tests.experiments.practice.simulation import BASE, problems, simulate


def replies(request, expected, count=100):
    async def all_of_them():
        origins = [Origin(str(seed), "case", {"expected": expected}) for seed in range(count)]
        return [await PracticeProvider().complete(request, origin) for origin in origins]

    return [reply.text for reply in asyncio.run(all_of_them())]


def step(pipeline, findings):
    async def ask(position, request):
        return await PracticeProvider().complete(request)

    return asyncio.run(propose(ask, pipeline, findings, tried=[attempt.candidate for attempt in findings.attempts]))


def test_the_answerer_errs_and_heeds_advice():
    plain = Request.of("answerer", "", "What is six times seven?")
    told = Request.of("answerer", f"{advice.BARE_ANSWER} {advice.CHECK_WORK}", plain.user)
    assert 0 < replies(plain, "42").count("42") < replies(told, "42").count("42") - 15


def test_the_judge_mostly_grades_rightly():
    def passes(answer):
        request = Request.of("judge", "", f"<expected>Paris</expected><answer-1>{answer}</answer-1>")
        return sum(text.endswith("PASS") for text in replies(request, "Paris"))

    assert passes("It is paris.") > 90
    assert passes("Rome") < 10


def test_the_optimizer_follows_diagnoses_and_scopes_what_came_out_mixed():
    failures = [
        TrainingTrial(1, problem, outcome.status, 0, outcome.metrics, outcome.trace, outcome.diagnoses)
        for problem in (problems()["mean"], problems()["compress_rle"])
        for outcome in simulate(BASE, problem, range(6))
        if outcome.diagnoses
    ]
    scores = {"statistics": {"score": 1.0}, "ambiguous": {"score": 2.0}}
    findings = Findings(BASE, PIPELINE.metrics, list(problems().values()), scores, failures)
    candidates = []
    for verdict in ("better", "mixed", "better", "no-gain"):
        proposal = step(PIPELINE, findings)
        candidates.append(proposal.candidate)
        attempts = [*findings.attempts, Attempt(findings.parent, proposal.candidate, proposal.reason, f"{verdict}.")]
        parent = proposal.candidate if verdict == "better" else findings.parent
        findings = replace(findings, parent=parent, attempts=attempts)
    calling, everywhere, scoped, filler = candidates
    assert advice.CALLING in calling.templates["writer"]
    assert advice.DISCRIMINATE in everywhere.templates["writer"]
    assert (scoped.templates, list(scoped.guidance)) == (calling.templates, ["ambiguous"])
    assert advice.advice_in(filler.templates["writer"]) == advice.advice_in(calling.templates["writer"])


def test_the_optimizer_edits_any_pipelines_templates():
    pipeline = build_pipeline("prompt", {"check": "exact"})
    parent = VersionSpec({"user": "{{question}}"}, models={"answerer": "practice"})
    cases = [ProblemSpec("one", {"question": "Two and two?", "expected": "4"}, split="train")]
    proposal = step(pipeline, Findings(parent, pipeline.metrics, cases))
    assert advice.BARE_ANSWER in proposal.candidate.templates["user"]


def test_the_model_id_changes_with_its_behaviour(monkeypatch):
    def model_id():
        return asyncio.run(PracticeProvider().complete(Request.of("answerer", "", "?"))).model

    shipped = model_id()
    monkeypatch.setattr(PracticeProvider, "behaviour", PracticeProvider.behaviour + 1)
    assert re.fullmatch(r"practice-\d+", shipped)
    assert model_id() != shipped
