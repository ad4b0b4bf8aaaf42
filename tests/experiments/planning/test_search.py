import re
from dataclasses import replace

import pytest

from experiments.errors import Conflict, InputError
from experiments.models import Problem, Trial
from experiments.problems.problem import ProblemFile, ProblemSpec
from experiments.runner.foreground import finish
from experiments.services import start
from experiments.services.control import cancel, resume
from experiments.services.estimate import estimate_search
from experiments.services.experiments import change_scoring, create_experiment
from experiments.services.grades import correct
from experiments.services.limits import Limits
from experiments.services.outcomes import outcome
from experiments.services.problems import import_problems
from kibitzer_site.commands._output import _campaign, describe
from tests.experiments.views.reading import button_value, text_of
from tests.mock_model import QUOTA, prompt_of
from tests.quiz import live_spec, measured, run

WRITER = "anthropic:claude-sonnet-4-5"
ANIMALS = ["ant", "bee", "cat"]
THINGS = ["red", "old", "big", "wet", "shy", "odd", "new", "fat", "sly", "coy"]
SIZE = 50


def question(number):
    return f"Why did {THINGS[number % 10]} no{number} {THINGS[number // 10]} see the {ANIMALS[number % 3]} today"


def reply(body):
    """Ants are known. Another animal needs its line in the prompt, which the writer adds for a failure that it sees."""
    prompt = prompt_of(body)
    if body["model"].startswith("claude"):
        animal = re.search(r"see the (\w+) today", prompt.partition("<failures>")[2])[1]
        return f"=== REASON ===\nIt doesn't know the {animal}.\n=== APPEND system ===\nMind the {animal}.\nBe calm."
    system, user = (message["content"] for message in body["messages"])
    number, animal = re.search(r"no(\d+) .* the (\w+) today", user).groups()
    return animal if animal == "ant" or f"Mind the {animal}" in system or f"no{number} " in system else "no idea"


@pytest.fixture
def zoo(transactional_db, mock):
    mock.reply = reply
    cases = [
        ProblemSpec(
            f"z{n}", {"question": question(n), "expected": ANIMALS[n % 3]}, "", "train" if n % 5 else "held-out"
        )
        for n in range(SIZE)
    ]
    return create_experiment(
        "zoo",
        kind="prompt",
        problem_set=import_problems("zoo", ProblemFile("cases", cases)).problem_set,
        model="openai:gpt-4o",
        settings={"check": "exact"},
        templates={"system": "Name the animal.", "user": "{{question}}"},
    )


def search(zoo, trials=400, **limits):
    return finish(start.start_search(zoo, trials, Limits(**limits), WRITER))


def saying(zoo, text):
    return replace(live_spec(zoo), templates=live_spec(zoo).templates | {"system": text})


def test_a_search_ends_with_one_verdict_on_problems_that_it_never_used(zoo, mock, admin_client, token_client):
    work = search(zoo)
    found, iteration = outcome(work), work.iterations.get()
    assert (work.state, found["verdict"], found["gain"]["after"]) == ("finished", "better", 1)
    assert sorted(found["best"]["system"].split("\n\n")) == ["Mind the bee.", "Mind the cat.", "Name the animal."]
    assert found["trials"] <= 400 and found["training_gain"]["problems"] < SIZE - len(iteration.kept_back) + 1

    assert re.search(r"never used, correctness changed by \+\d+ points, from \d+% to 100%", describe(found))
    assert found["gain"]["high"] - found["gain"]["low"] > 0.4  # No seed differs, but 16 problems are few.
    assert "tokens, $0.00040." in describe(found | {"cost": 0.0004})

    def names(trials):
        return set(trials.values_list("revision__problem__name", flat=True))

    kept_back = set(iteration.kept_back)
    assert len(kept_back) == SIZE // 3 and names(iteration.measurement.trials) == kept_back
    assert not kept_back & names(Trial.objects.filter(runs=None))
    assert not Problem.objects.filter(name__in=kept_back, seen_by_optimizer=True).exists()
    briefings = " ".join(work.replies.values_list("user", flat=True))
    assert "<successes>" in briefings and not any(question(int(name[1:])) in briefings for name in kept_back)

    page = text_of(admin_client.get(work.get_absolute_url()))
    assert "on 16 problems that the search never used" in page and "Training gain" in page and " added" in page
    assert "The 95% interval for new problems is +" in page and "did not call it better" not in page
    page = text_of(admin_client.get(iteration.get_absolute_url()))
    assert "It doesn't know the bee." in page and "showed no effect beyond noise (95% interval: −" in page
    assert token_client("viewer").get(f"/api/work/{work.pk}/search").json()["best"] == found["best"]

    assert admin_client.get("/experiments/zoo/versions/").text.count("<option") == 2 * 2 < 2 * zoo.versions.count()

    address = f"{iteration.get_absolute_url()}leave-out/"
    asked = admin_client.post(address, {"edit": 1})
    assert "Leave edit 1 out of iteration 1" in text_of(asked) and zoo.iterations.count() == 1
    admin_client.post(address, {"edit": 1, "start": button_value(asked, "start")})
    finish(zoo.work.latest("id"))
    rest = zoo.iterations.get(number=2)
    assert [edit["diff"] for edit in rest.edits] == [iteration.edits[1]["diff"]]
    assert 0 < rest.measurement.change < iteration.measurement.change and names(rest.measurement.trials) == kept_back
    with pytest.raises(Conflict, match="already iteration 2"):
        start.leave_out(iteration, [1], None, Limits())
    for numbers in ([], [1, 2], [3]):
        with pytest.raises(InputError, match="at least one edit"):
            start.leave_out(iteration, numbers, None, Limits())


@pytest.mark.slow
@pytest.mark.parametrize("budget", [0.3, 0.5])
def test_a_budget_alone_ends_with_a_verdict_and_not_a_pause(zoo, mock, budget):
    mock.tokens = lambda body, said, usual=mock.tokens: replace(usual(body, said), sent=500)
    work = search(zoo, None, budget=budget)
    assert (work.state, outcome(work)["verdict"]) == ("finished", "better") and work.cost <= budget


@pytest.mark.slow
@pytest.mark.parametrize("after", [3, 30, 45, 170])
def test_an_outage_at_any_point_loses_nothing(zoo, mock, after):
    mock.reply = lambda body: QUOTA if mock.count == after else reply(body)
    work = search(zoo, concurrency=1)
    assert work.state == "paused"
    work = finish(resume(work, Limits()))
    assert outcome(work)["verdict"] == "better" and mock.count == work.trials_done + work.replies.count() + 1


@pytest.mark.slow
def test_new_weights_start_it_afresh_and_cancelling_ends_it(zoo, mock):
    mock.reply = lambda body: QUOTA if mock.count in (50, 300) else reply(body)
    work = search(zoo, 600, concurrency=1)
    change_scoring(zoo, {"correctness": 4.0}, None)
    work = finish(resume(work, Limits()))
    work = finish(resume(work, Limits())) if work.state == "paused" else work
    assert outcome(work)["gain"]["after"] == 4 and work.trials_done <= 600
    assert outcome(cancel(start.start_search(zoo, 100, Limits(), WRITER)))["best"] is None


@pytest.mark.slow
@pytest.mark.parametrize("is_critical", [False, True])
def test_a_break_in_training_that_the_user_does_not_tolerate_counts_against_it(zoo, mock, is_critical):
    Problem.objects.filter(name="z3").update(critical=is_critical, seen_by_optimizer=True)
    change_scoring(zoo, {"correctness": 1.0}, None if is_critical else 0)

    def breaking(body):
        asked = [message["content"] for message in body["messages"]]
        return "no idea" if asked[-1] == question(3) and "Mind" in asked[0] else reply(body)

    mock.reply = breaking
    measurement = search(zoo, 600).iterations.get().measurement
    assert (measurement.verdict, measurement.report["broken"]) == ("mixed", ["z3"])
    assert ("1 that it seemed to break in training" in measurement.sentence) != is_critical


@pytest.mark.slow
def test_a_search_counts_a_persons_corrections(zoo, mock, reviewer):
    run(zoo)
    for trial in Trial.objects.filter(revision__data__expected="cat"):
        correct(trial, "correctness", 1.0, reviewer)
    best = outcome(search(zoo))["best"]["system"]
    assert "Mind the bee" in best and "Mind the cat" not in best


def test_it_stops_at_once_when_every_proposal_is_refused(zoo, mock):
    mock.reply = lambda body: "Hmm." if body["model"].startswith("claude") else reply(body)
    work = search(zoo, 1000)
    assert work.state == "cancelled" and "The reply has no change" in work.message
    assert work.replies.count() <= 6 and outcome(work)["best"] is None
    assert len(list(_campaign(outcome(work)))) == 1 < len(outcome(work)["refusals"])


@pytest.mark.parametrize(("writer", "dearest"), [(WRITER, WRITER), ("openai:gpt-4o-mini", "openai:gpt-4o")])
def test_a_budget_below_one_calls_worst_case_is_refused(zoo, writer, dearest):
    for action in (estimate_search, start.start_search):
        with pytest.raises(InputError, match=f"too low for a search: one call of {dearest} could cost"):
            action(zoo, None, Limits(budget=0.02), writer)
    assert not zoo.work.exists()


def test_a_budget_for_one_question_tries_a_change(zoo):
    work = search(zoo, None, budget=0.1)
    assert (work.state, work.iterations.count()) == ("finished", 1) and work.cost <= 0.1


@pytest.mark.slow
@pytest.mark.parametrize("budget", [0.09, 0.12, 0.16, 0.22])
def test_a_tight_budget_never_pauses_however_dear_the_trials(zoo, mock, budget):
    mock.tokens = lambda body, said, usual=mock.tokens: replace(usual(body, said), written=60)
    work = search(zoo, None, budget=budget)
    assert work.state != "paused" and work.cost <= budget
    assert work.iterations.exists() or "limits are too low" in work.message


def test_limits_that_allow_no_change_stop_it_with_that_cause(zoo):
    work = search(zoo, None, max_trials=12)
    assert (work.state, work.replies.count()) == ("cancelled", 0) and "limits are too low" in work.message


@pytest.mark.slow
def test_it_names_the_limit_that_ended_it(zoo, mock):
    def tiring(body):
        is_tired = body["model"].startswith("claude") and "<attempts>" in prompt_of(body)
        return "Hmm." if is_tired else reply(body).replace("Mind the cat", "Mind it")

    mock.reply = tiring
    assert "too few calls of the optimizer" in search(zoo).message


@pytest.mark.slow
def test_a_gain_that_is_not_shown_comes_with_its_interval(zoo, admin_client):
    work = search(zoo, 40)
    found, page = outcome(work), text_of(admin_client.get(work.get_absolute_url()))
    assert found["verdict"] == "no-gain" and found["gain"]["change"] > 0
    assert "The 95% interval for new problems is −" in page and "did not call it better" in page
    assert "The 95% interval for new problems is −" in " ".join(_campaign(found))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["witness", "prompt"])
def test_the_practice_model_can_search(zoo, kind):
    given = {"problem_set": zoo.problem_set, "settings": {"check": "exact"}, "templates": {"user": "{{question}}"}}
    tour = create_experiment("tour", kind=kind, model="practice", **(given if kind == "prompt" else {}))
    work = finish(start.start_search(tour, 600, Limits()))
    assert work.state == "finished" and work.trials_done <= 600 and outcome(work)["gain"]["change"] > 0


def training_questions(shorten):
    return "\n".join(f"{shorten(question(n))} -> {ANIMALS[n % 3]}" for n in range(SIZE) if n % 5)


def test_a_list_of_the_training_questions_without_their_last_words_is_refused(zoo):
    with pytest.raises(InputError, match="quote 40 of the 40 training cases"):
        measured(zoo, saying(zoo, training_questions(lambda text: text.rpartition(" ")[0])))


def test_a_list_that_is_no_copy_is_mixed_since_its_gain_misses_held_out(zoo):
    measurement = measured(zoo, saying(zoo, training_questions(lambda text: text.split()[3]))).measurement
    assert measurement.verdict == "mixed" and "doesn't reach the held-out problems" in measurement.sentence


def test_a_persons_example_is_taken_and_no_longer_scored(zoo):
    iteration = measured(zoo, saying(zoo, f"Mind the bee.\nQ: {question(2)}\nA: cat"))
    scored = set(iteration.measurement.problems.values_list("revision__problem__name", flat=True))
    assert len(scored) == SIZE - 1 and "z2" not in scored
    assert "1 case is quoted in a prompt" in iteration.measurement.sentence
    zoo.go_live(iteration.candidate)
    found = outcome(run(zoo))
    assert (found["planned"], found["quoted"], found["train"]["score"]) == (SIZE - 1, ["z2"], pytest.approx(27 / 39))
    with pytest.raises(InputError, match="'z5', but only a case in the train split"):
        measured(zoo, saying(zoo, f"Q: {question(5)}\nA: cat"))


@pytest.mark.slow
def test_the_optimizers_example_gets_no_credit_for_the_case_that_it_quotes(zoo, mock):
    def quoting(body):
        if not body["model"].startswith("claude"):
            return reply(body)
        asked = re.search(r"Why did .*? today", prompt_of(body).partition("<failures>")[2])[0]
        return f"=== REASON ===\nAn example.\n=== APPEND system ===\nQ: {asked}"

    mock.reply = quoting
    work = search(zoo)
    assert outcome(work)["best"] is None and work.state == "finished"
    assert all("tried before" in text for text in work.invalid_proposals.values_list("text", flat=True))
