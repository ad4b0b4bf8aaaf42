"""Every form is guarded: it applies to what was seen, once."""

import re
from pathlib import Path

import pytest
from django.conf import settings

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
