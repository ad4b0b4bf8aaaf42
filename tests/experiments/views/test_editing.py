import pytest

from experiments.models import Experiment, Iteration
from experiments.services.versions import version_of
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

    form["send"] = button_value(preview, "send")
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
    send = button_value(reviewer_client.post(ADDRESS, form), "send")
    experiment = Experiment.objects.get()
    Experiment.objects.update(live=version_of(experiment, saying(experiment, "Theirs.")))
    page = reviewer_client.post(ADDRESS, form | {"send": send})
    assert "v2 went live meanwhile" in text_of(page)
    assert "<del>Theirs</del>" in page.text
    assert not Iteration.objects.exists()
    reviewer_client.post(ADDRESS, form | {"send": button_value(page, "send")})
    assert Iteration.objects.get().parent.number == 2
