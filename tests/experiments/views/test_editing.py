import pytest

from experiments.models import Experiment, Iteration
from experiments.models.versions import version_of
from experiments.services.experiments import create_experiment
from tests.experiments.views.reading import button_value, initial_data, text_of
from tests.quiz import PLAIN, make_quiz, saying

ADDRESS = "/experiments/quiz/versions/1/edit/"


@pytest.fixture
def form(db, reviewer_client):
    make_quiz(model="practice", size=12)
    return initial_data(reviewer_client.get(ADDRESS)) | {"reason": "To help."}


def test_an_edit_is_previewed_and_then_sent_to_the_gate(form, reviewer_client, reviewer):
    form |= {
        "text-0": f"{PLAIN}\r\nBe brief.\r\n",
        "new_category": "hard",
        "new_template": "user",
        "new_guidance": "Think",
    }
    preview = reviewer_client.post(ADDRESS, form)
    assert "Only hard problems" in text_of(preview)
    assert "Estimate." in text_of(preview)
    assert not Iteration.objects.exists()

    form["start"] = button_value(preview, "start")
    assert "Only an admin" in text_of(reviewer_client.post(ADDRESS, form | {"budget": 500}))
    reviewer_client.post(ADDRESS, form)
    iteration = Iteration.objects.get(author=reviewer, reason="To help.")
    assert iteration.candidate.spec.templates == {"user": f"{PLAIN}\nBe brief."}
    assert iteration.candidate.spec.guidance == {"hard": {"user": "Think"}}


@pytest.mark.parametrize(("text", "cause"), [(PLAIN, "Nothing differs"), ("{{nowhere}} Keep me.", "nowhere")])
def test_a_refused_edit_names_the_cause_and_keeps_the_text(form, reviewer_client, text, cause):
    page = reviewer_client.post(ADDRESS, form | {"text-0": text})
    assert cause in page.context["form"].non_field_errors()[0]
    assert text in page.text


def test_an_edit_cannot_undo_an_approval_unnoticed(form, reviewer_client):
    form["text-0"] = f"{PLAIN} Mine."
    send = button_value(reviewer_client.post(ADDRESS, form), "start")
    experiment = Experiment.objects.get()
    Experiment.objects.update(live=version_of(experiment, saying(experiment, "Theirs.")))
    page = reviewer_client.post(ADDRESS, form | {"start": send})
    assert "Check your change against v2" in text_of(page)
    assert "<del>Theirs</del>" in page.text
    assert not Iteration.objects.exists()
    reviewer_client.post(ADDRESS, form | {"start": button_value(page, "start")})
    assert Iteration.objects.get().parent.number == 2


def send(client, address, form):
    return client.post(address, form | {"start": button_value(client.post(address, form), "start")})


def test_only_the_edit_that_was_estimated_is_sent(form, reviewer_client):
    scoped = form | {"new_category": "hard", "new_template": "user", "new_guidance": "Think"}
    order = button_value(reviewer_client.post(ADDRESS, scoped), "start")
    page = reviewer_client.post(ADDRESS, scoped | {"text-0": f"{PLAIN} For all.", "start": order})
    assert "Nothing was sent" in text_of(page)
    assert not Iteration.objects.exists()


def test_an_optional_template_is_added_and_removed(form, reviewer_client):
    assert "system template (optional)" in text_of(reviewer_client.get(ADDRESS))
    send(reviewer_client, ADDRESS, form | {"text-1": "Be exact."})
    candidate = Iteration.objects.get().candidate
    assert candidate.spec.templates == {"user": PLAIN, "system": "Be exact."}

    Experiment.objects.update(live=candidate)
    address = "/experiments/quiz/versions/2/edit/"
    form = initial_data(reviewer_client.get(address)) | {"reason": "Less."}
    send(reviewer_client, address, {name: "" if text == "Be exact." else text for name, text in form.items()})
    assert Iteration.objects.latest("id").candidate.spec.templates == {"user": PLAIN}


def test_an_edit_keeps_the_judge(db, reviewer_client):
    cases, model = make_quiz(size=5).problem_set, "openai:strict"
    create_experiment(
        "judged", kind="prompt", problem_set=cases, model=model, settings={"check": "judge"}, templates={"user": PLAIN}
    )
    address = "/experiments/judged/versions/1/edit/"
    form = initial_data(reviewer_client.get(address)) | {"reason": "Cheaper."}
    send(reviewer_client, address, form | {"model-answerer": "openai:small", "model-judge": "openai:lenient"})
    iteration = Iteration.objects.get()
    assert iteration.candidate.spec.models == {"answerer": "openai:small"}
    assert iteration.experiment.pipeline.grader.models == {"judge": model}
