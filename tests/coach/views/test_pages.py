import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from coach.coaching import project_at
from coach.models import Principle, Project, Recommendation, Session, Suggestion
from coach.sample import load_sample
from coach.views.project_forms import RulesForm
from tests.coach.payloads import FOLDER, batch, call, miss, read, transcript
from tests.coach.reporting import failing_session, send
from tests.experiments.views.reading import guard_of

MARKUP = "<script>alert(1)<i>"


def pages():
    project, session = Project.objects.first(), Session.objects.first()
    lists = [f"/coach/{name}" for name in ("", "costs/", "rules/", "log/", "projects/")]
    return [*lists, *(each.get_absolute_url() for each in (project, session, Recommendation.objects.first()))]


def test_empty_pages_say_what_to_do(viewer_client):
    for name in ("", "costs/", "rules/", "log/", "projects/"):
        assert "kibitzer coach import" in viewer_client.get(f"/coach/{name}").text


def test_text_stays_text_and_queries_do_not_grow_with_the_rows(viewer_client):
    def add(numbers):
        for number in numbers:
            who = {"session_id": f"{MARKUP}{number}", "cwd": f"/{MARKUP}", "model": f"haiku{MARKUP}"}
            for each in (miss(MARKUP), miss(MARKUP), call(MARKUP)):
                send(batch(each, **who))
            send(batch(read(), **who | {"session_id": f"{MARKUP}0"}, agent_id=str(number), agent_type=MARKUP))

    def queries():
        counts = []
        for url in [*pages(), "/api/coach/sessions", "/api/coach/suggestions"]:
            with CaptureQueriesContext(connection) as captured:
                response = viewer_client.get(url)
            assert response.status_code == 200
            assert url.startswith("/api/") or "<script>" not in response.text
            counts.append(len(captured))
        return counts

    add(range(7))
    few = queries()
    add(range(7, 10))
    assert queries() == few


def test_the_sample_is_marked_wherever_it_shows(viewer_client):
    load_sample()
    for url in ("/coach/", "/coach/log/", "/coach/projects/", "/coach/sessions/sample/"):
        assert ">Sample<" in viewer_client.get(url, follow=True).text


def test_the_log_is_filtered(viewer_client):
    failing_session("one")
    failing_session("two", heeds=False, model="opus")
    for query, count in {"": 2, "followed=false": 1, "family=haiku&followed=false": 0, "rule=shell-git": 0}.items():
        assert viewer_client.get(f"/coach/log/?{query}").context["page"].paginator.count == count
    for query in ("project=x", f"project={10**30}", "rule=none"):
        assert viewer_client.get(f"/coach/log/?{query}").status_code == 404


def test_a_suggestions_link_opens_its_page_of_the_timeline(viewer_client, monkeypatch):
    monkeypatch.setattr("coach.views.sessions.TURNS_A_PAGE", 1)
    failing_session("one")
    assert "2 edits of a.py failed" in viewer_client.get(Suggestion.objects.get().get_absolute_url()).text


def test_upload(reviewer_client):
    def upload(content):
        files = {"transcripts": [SimpleUploadedFile("a.jsonl", content)]}
        return reviewer_client.post("/coach/import/", files, follow=True).text

    assert "no Claude Code or Codex session" in upload(b"\x00\xff")
    assert "Tool calls: 2." in upload(transcript([[miss()], [miss()]]))


@pytest.fixture
def project(db):
    return project_at(FOLDER)


def test_an_admin_sets_thresholds_per_family(project, admin_client, reviewer_client):
    url = f"{project.get_absolute_url()}?family=haiku"
    form = {field.name: field.initial for field in RulesForm(None, project, "haiku")} | {"form": "rules"}
    assert reviewer_client.post(url, form).status_code == 403
    assert admin_client.post(url, form | {"shell-tests-mode": "redirect"}).context["forms"]["rules"].errors
    admin_client.post(url, form | {"failed-edits-failures": 3})
    assert Project.objects.get().rule_settings == {"haiku": {"failed-edits": {"failures": 3}}}
    assert not failing_session("one")
    assert failing_session("two", model="opus")


def test_an_admin_names_tools(project, admin_client):
    url = project.get_absolute_url()
    assert "No rule suggests hammer" in admin_client.post(url, {"form": "tools", "added_tools": "hammer"}).text
    admin_client.post(url, {"form": "tools", "added_tools": "mcp__dev__file_read_batch\r\n"})
    assert "mcp__dev__file_read_batch" in [send(batch(read(name))) for name in "abc"][-1]


def test_saving_a_principle_does_not_undo_an_approval_made_meanwhile(project, admin_client):
    url, form = f"{project.get_absolute_url()}?family=opus", {"form": "principle", "own_text": "Mine."}
    opened = admin_client.get(url)
    Principle.objects.create(project=project, family="opus", own_text="Approved.")
    refused = admin_client.post(url, form | guard_of(opened), follow=True)
    assert "A principle or its link has changed." in refused.text
    assert Principle.of(project, "opus").own_text == "Approved."
    admin_client.post(url, form | guard_of(refused))
    assert admin_client.get(f"{project.get_absolute_url()}principle-opus.md").text == "Mine.\n"


def test_a_firing_is_drawn_under_the_call_that_caused_it(viewer_client):
    send(batch(miss()))
    send(batch(read("before.py"), miss(), read("after.py")))
    page = viewer_client.get(Suggestion.objects.get().get_absolute_url()).text
    assert page.index("before.py") < page.index("2 edits of a.py failed") < page.index("after.py")


def test_projects_with_one_folder_name_are_told_apart(viewer_client):
    for number in range(5):
        failing_session(str(number), cwd="/home/dev/shop/api")
    for folder in ("/home/dev/blog/api", "/srv/blog/api", "/home/dev/web"):
        project_at(folder)
    assert sorted(map(str, Project.objects.all())) == ["dev/blog/api", "shop/api", "srv/blog/api", "web"]
    for url in ("/", "/coach/", "/coach/log/"):
        assert "shop/api" in viewer_client.get(url).text
