from django.core.files.uploadedfile import SimpleUploadedFile

from experiments.models import Experiment, ProblemSet
from tests.experiments.views.reading import initial_data, text_of
from tests.mock_model import BAD_KEY
from tests.quiz import PRICED, make_quiz

ADDRESS = "/new/?kind=prompt"
FORM = {"name": "mine", "model": "practice", "check": "exact", "template_user": "Say {{word}}"}


def upload(content=b"word,expected\nhi,hi\nho,ho\n", name="quiz.csv"):
    return {"upload": SimpleUploadedFile(name, content)}


def test_an_upload_makes_a_set_of_its_own(admin_client):
    other = make_quiz(model="practice", size=3).problem_set
    assert admin_client.post(ADDRESS, FORM | upload() | {"create": ""}).url == "/experiments/mine/runs/new/"
    mine = Experiment.objects.get(name="mine").problem_set
    assert (mine.name, mine.problems.count(), other.problems.count()) == ("quiz-2", 2, 3)


def test_testing_the_connection_keeps_the_upload_and_creates_no_experiment(admin_client, mock):
    mock.reply = lambda body: "ok"
    page = admin_client.post(ADDRESS, {"model": PRICED, "test": ""} | upload())
    assert f"{PRICED} answered" in text_of(page)
    assert "required" not in text_of(page)
    assert "You uploaded quiz.csv" in text_of(page) and not ProblemSet.objects.exists()
    mock.reply = lambda body: BAD_KEY
    assert 'class="banner error"' in admin_client.post(ADDRESS, {"model": PRICED, "test": ""}).text
    assert not Experiment.objects.exists()


def test_a_refused_file_never_falls_back_on_the_selected_set(admin_client):
    page = admin_client.post(
        "/new/", initial_data(admin_client.get("/new/")) | {"name": "a", "create": ""} | upload(b"[", "x.toml")
    )
    assert "x.toml" in text_of(page)
    assert not Experiment.objects.exists()


def test_cases_are_not_imported_for_the_witness_protocol(admin_client):
    assert "quiz.csv holds cases" in text_of(admin_client.post("/new/", {"create": ""} | upload()))
    assert not ProblemSet.objects.exists()


def test_a_placeholder_with_no_column_is_reported(admin_client):
    page = admin_client.post(ADDRESS, FORM | upload() | {"create": "", "template_user": "Say {{wrod}}"})
    assert "wrod" in page.context["form"].non_field_errors()[0]
    assert not Experiment.objects.exists() and not ProblemSet.objects.exists()


def test_the_default_is_the_witness_protocol_on_the_built_in_set(admin_client):
    admin_client.post("/new/", initial_data(admin_client.get("/new/")) | {"name": "a", "create": ""})
    experiment = Experiment.objects.get()
    assert (experiment.pipeline_kind, experiment.problem_set.problems.count()) == ("witness", 37)


def test_a_command_cannot_be_created(admin_client):
    assert admin_client.post("/new/?kind=command", FORM | {"create": ""}).status_code == 404


def test_the_files_columns_can_be_named_with_the_upload_or_after_it(admin_client):
    content, named = b"word,target\nhi,1\nho,2\n", {"column_expected": "target", "create": ""}
    admin_client.post(ADDRESS, FORM | upload(content) | named)
    page = admin_client.post(ADDRESS, FORM | upload(content) | {"name": "later", "create": ""})
    assert "Its columns are word, target" in text_of(page)
    admin_client.post(ADDRESS, FORM | named | {"name": "later", "held": page.context["form"].held.key})
    for name in ("mine", "later"):
        first = Experiment.objects.get(name=name).problem_set.current_revisions().first()
        assert first.data == {"word": "hi", "expected": "1"}
