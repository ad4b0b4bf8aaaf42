"""Every form is guarded: it applies to what was seen, once."""

import re
from html import unescape
from pathlib import Path
from urllib.parse import urljoin

import pytest
from django.conf import settings
from django.contrib.auth.models import User
from django.test import Client

from experiments.access.models import Token
from experiments.models import Work
from experiments.services import control, start
from experiments.services.limits import Limits
from tests.coach.reporting import failing_session
from tests.experiments.views.reading import button_value, guard_of
from tests.quiz import make_quiz, measured, saying

TEMPLATES = Path(settings.TEMPLATES[0]["DIRS"][0])
# Signing in and out applies to no state, and does no harm twice.
UNGUARDED = {"registration/login.html", "partials/topbar.html"}


def with_includes(source):
    return re.sub(r'{% include "(.*?)".*?%}', lambda found: with_includes((TEMPLATES / found[1]).read_text()), source)


def unguarded_forms(source):
    forms = re.findall(r"<form\b.*?</form>", source, flags=re.DOTALL | re.IGNORECASE)
    posting = [form for form in forms if re.search(r"method=[\"']?post", form, flags=re.IGNORECASE)]
    return [form.splitlines()[0] for form in posting if "{% guard" not in with_includes(form)]


def test_every_form_in_the_templates_has_the_guard():
    sources = {str(path.relative_to(TEMPLATES)): path.read_text() for path in TEMPLATES.rglob("*.html")}
    lacking = {name for name, source in sources.items() if unguarded_forms(source)}
    assert lacking == UNGUARDED, "write {% guard %} in place of {% csrf_token %}"


@pytest.mark.parametrize("form", ["<form method=post>{% csrf_token %}</form>", "<form><button formmethod=POST></form>"])
def test_the_walk_notices_a_form_without_it(form):
    assert unguarded_forms(form)


@pytest.mark.slow
def test_every_form_that_a_page_shows_has_the_guard(quiz, admin_client, viewer):
    """The admin's forms are in Django's own templates."""
    measured(quiz, saying(quiz, "Think"))
    control.pause(start.start_run(quiz, 1, Limits()))
    for number in range(5):
        failing_session(str(number))
    queue, kinds, forms = ["/", "/admin/", "/password/"], set(), {}
    while queue:
        address = queue.pop()
        if (kind := re.sub(r"\d+|\?.*", "", address)) in kinds or address.startswith(("/api/", "/static/")):
            continue
        kinds.add(kind)
        page = admin_client.get(address, follow=True)
        html = page.text if "html" in page["Content-Type"] else ""
        queue += [urljoin(address, unescape(link)) for link in re.findall(r'<a [^>]*href="([^"#:]+)"', html)]
        for form in re.findall(r'<form[^>]* method="post".*?</form>', html, flags=re.DOTALL):
            if "<button" in form or 'type="submit"' in form:
                forms[kind, form[: form.index(">")]] = 'name="guard"' in form or "/sign-out/" in form
    assert {"/admin/auth/user//change/", "/coach/projects//", "/iterations//"} <= {kind for kind, _ in forms}
    assert [form for form, is_guarded in forms.items() if not is_guarded] == []


def test_a_form_sent_twice_acts_once_and_a_fresh_one_acts_again(db, admin_client):
    make_quiz(model="practice", size=5)
    address = "/experiments/quiz/runs/new/"
    for count in (1, 2):
        page = admin_client.get(address)
        form = {"seeds": 3, "start": button_value(page, "start"), **guard_of(page)}
        assert admin_client.post(address, form).url == admin_client.post(address, form).url
        assert Work.objects.count() == count


def test_a_preview_can_be_reloaded(db, admin_client):
    make_quiz(model="practice", size=5)
    address = "/experiments/quiz/runs/new/"
    form = {"seeds": 2, **guard_of(admin_client.get(address))}
    assert [admin_client.post(address, form).status_code for _ in range(2)] == [200, 200]


def test_a_user_is_not_saved_over_another_admins_edit(admin_client, viewer):
    address = f"/admin/auth/user/{viewer.pk}/change/"
    form = {"username": "viewer", "role": "reviewer", "is_active": "on", **guard_of(admin_client.get(address))}
    User.objects.filter(pk=viewer.pk).update(is_active=False)
    assert "The user is now disabled." in admin_client.post(address, form, follow=True).text
    assert not User.objects.get(pk=viewer.pk).is_active


@pytest.mark.parametrize("checks_csrf", [False, True])
def test_an_ended_sign_in_keeps_the_text_and_leads_back_to_the_page(db, checks_csrf):
    form = {"csrfmiddlewaretoken": "x", "guard_page": "/iterations/7/", "reason": "<b>Mine</b>", "password": "hush"}
    page = Client(enforce_csrf_checks=checks_csrf).post("/review/7/", form).text
    assert "&lt;b&gt;Mine" in page and "hush" not in page
    assert 'name="next" value="/iterations/7/"' in page


def test_a_refusal_never_leads_off_the_site(admin_client):
    form = {"csrfmiddlewaretoken": "x", "guard": "nonsense", "guard_page": "//example.invalid/", "name": "a"}
    assert admin_client.post("/tokens/", form).url == "/"
    assert not Token.objects.exists()
