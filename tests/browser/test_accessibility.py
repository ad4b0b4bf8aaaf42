import pytest

from experiments.practice.advice import CALLING
from experiments.services import control, start
from experiments.services.experiments import create_experiment
from experiments.services.limits import Limits
from tests.bench._history import addresses, lengthen, measured_iteration
from tests.browser.threads import apart
from tests.quiz import make_quiz

pytestmark = pytest.mark.browser
PHONE = {"width": 390, "height": 844}


def test_every_page_in_the_light_on_a_desk_and_in_the_dark_on_a_phone(signed_in, admin_user, assert_accessible):
    first = apart(measured_iteration, create_experiment("demo"), "writer", CALLING, 2)
    lengthen(first, 400, 5)
    control.pause(start.start_run(first.experiment, 1, Limits()))
    deadlock = first.experiment.trials.filter(status="DEADLOCK").earliest("id")
    pages = [address for address in addresses("demo") if not address.startswith("/api/")]
    for options in ({}, {"viewport": PHONE, "color_scheme": "dark"}):
        page = signed_in(admin_user, **options)
        for address in [*pages, deadlock.get_absolute_url(), "/new/?kind=prompt"]:
            page.goto(address)
            for chart in page.locator("[data-figure]").all():
                chart.locator(".scatterlayer").wait_for()
            assert_accessible(page)
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), address


def test_a_short_name_beside_a_badge_is_a_link_by_more_than_its_colour(signed_in, admin_user, assert_accessible):
    work = start.start_run(make_quiz(model="practice", size=6), 1, Limits())
    page = signed_in(admin_user, color_scheme="dark")
    page.goto(work.runs.get().get_absolute_url())
    assert_accessible(page)
