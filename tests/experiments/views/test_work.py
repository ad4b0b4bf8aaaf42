import pytest

from experiments.models import Refusal, Work
from experiments.services import start
from experiments.services.limits import Limits
from tests.experiments.views.reading import button_value, text_of
from tests.quiz import make_quiz


@pytest.fixture
def idle(db):
    return make_quiz(model="practice", size=5)


def test_only_what_was_estimated_starts(idle, admin_client):
    address = "/experiments/quiz/runs/new/"
    page = admin_client.get(address)
    assert "15 trials" in text_of(page)
    page = admin_client.post(address, {"seeds": 300, "start": button_value(page, "start")})
    assert "1,500 trials" in text_of(page)
    assert not Work.objects.exists()

    response = admin_client.post(address, {"seeds": 300, "budget": 2, "start": button_value(page, "start")})
    work = Work.objects.get()
    assert (work.trials_planned, work.budget, response.url) == (1500, 2, work.runs.get().get_absolute_url())


def test_a_bad_limit_or_model_is_named_and_starts_nothing(idle, admin_client):
    address = "/experiments/quiz/campaigns/new/"
    order = {"steps": 4, "model": "practice", "start": button_value(admin_client.get(address), "start")}
    assert "The budget must be" in text_of(admin_client.post(address, order | {"budget": -1}))
    page = admin_client.post(address, order | {"model": "nonsense"})
    assert "nonsense" in str(page.context["form"].errors)
    assert not Work.objects.exists()


def test_pause_resume_and_cancel(idle, reviewer_client, admin_client):
    work = start.start_campaign(idle, 2, Limits())
    Refusal.objects.create(campaign=work, step=1, text="It drops {{question}}.", repaired=False)

    def steer(client, action, **more):
        response = client.post(f"/work/{work.pk}/steer/", {"action": action, **more})
        work.refresh_from_db()
        return response

    assert steer(reviewer_client, "pause", back="//elsewhere.example/").url == work.get_absolute_url()
    assert "It drops {{question}}." in text_of(reviewer_client.get(work.get_absolute_url()))
    assert steer(reviewer_client, "resume").status_code == 403
    steer(admin_client, "resume", budget="lots")
    assert work.state == "paused"
    assert steer(admin_client, "resume", budget=25, back="/experiments/quiz/").url == "/experiments/quiz/"
    assert (work.state, work.budget) == ("running", 25)
    steer(reviewer_client, "cancel")
    assert work.state == "cancelled"
