from django.core.files.uploadedfile import SimpleUploadedFile

from experiments.models import Problem, ProblemSet


def upload(api, content):
    return api.client.post("/api/problem-sets", {"name": "sums", "file": SimpleUploadedFile("sums.csv", content)})


def test_importing_editing_and_retiring_a_case(api):
    assert upload(api, b"id,question,expected\none,1+1,2\n").json()["added"] == 1
    saved = api.send("/problems", problem_set="sums", name="one", data={"question": "1+2", "expected": "3"})
    problem = f"/problems/{saved['id']}"
    assert [revision["data"]["expected"] for revision in api.get(f"{problem}/revisions")["items"]] == ["2", "3"]
    assert api.send(problem, method="patch", retired=True)["retired"]
    assert api.get("/problems?retired=false")["count"] == 0


def test_a_refused_import_changes_nothing(api):
    response = upload(api, b"id,question\none,a\none,b\n")
    assert response.status_code == 400 and "sums.csv" in response.json()["detail"]
    assert not ProblemSet.objects.exists()


def test_a_function_is_tried_before_it_is_saved(api):
    ProblemSet.objects.create(name="mine", kind="functions")
    reference = "def half(n):\n    return m / 2\n"
    problem = {"problem_set": "mine", "name": "half"}
    refusal = api.send("/problems", 400, **problem, data={"reference": reference, "inputs": ["half(2)"]})
    assert "NameError" in refusal["detail"]
    assert "inputs" in api.send("/problems", 400, **problem, data={"reference": reference, "inputs": 2})["detail"]
    assert not Problem.objects.exists()


def test_an_import_can_name_the_files_columns(api):
    file = SimpleUploadedFile("sums.csv", b"question,answer\n1+1,So it is: 2\n")
    api.client.post("/api/problem-sets", {"name": "sums", "file": file, "expected": "answer", "pattern": ": (.+)"})
    assert Problem.objects.get().revision.data == {"question": "1+1", "expected": "2"}
