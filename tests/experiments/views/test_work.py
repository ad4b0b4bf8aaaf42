from datetime import timedelta

import pytest
from django.utils import timezone

from experiments.models import InvalidProposal, Lease, Work
from experiments.runner.leases import take_lease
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
    InvalidProposal.objects.create(campaign=work, step=1, text="It drops {{question}}.", repaired=False)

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


def test_work_whose_command_was_killed_says_so_and_can_be_resumed(idle, admin_client):
    work = start.start_run(idle, 1, Limits(from_this_environment=True))
    addresses = ["/", idle.get_absolute_url(), work.get_absolute_url(), work.runs.get().get_absolute_url()]

    def cut_off():
        return {"Cut off." in text_of(admin_client.get(address)) for address in addresses}

    assert cut_off() == {True}
    take_lease(work)
    assert cut_off() == {False}
    Lease.objects.update(process_started=0)  # A killed process leaves its lease behind.
    assert cut_off() == {True}
    action = button_value(admin_client.get(work.get_absolute_url()), "action")
    admin_client.post(f"/work/{work.pk}/steer/", {"action": action})
    assert (action, cut_off()) == ("resume", {False})


@pytest.mark.parametrize(("environment", "promise"), [("", "It goes on by itself"), ("other", "kibitzer resume")])
def test_a_pause_promises_only_what_the_server_will_do(idle, viewer_client, environment, promise):
    work = start.start_run(idle, 1, Limits())
    Work.objects.update(state="paused", resume_at=timezone.now() + timedelta(hours=1), environment=environment)
    assert promise in text_of(viewer_client.get(work.get_absolute_url()))
