import pytest

from tests.quiz import make_quiz, mock, quiz  # noqa: F401


class Api:
    def __init__(self, client):
        self.client = client

    def get(self, path, status=200):
        return self._body(self.client.get(f"/api{path}"), status)

    def send(self, path, status=200, method="post", **body):
        return self._body(getattr(self.client, method)(f"/api{path}", body, "application/json"), status)

    def _body(self, response, status):
        assert response.status_code == status, response.content
        return response.json()


@pytest.fixture
def api(token_client):
    return Api(token_client("admin"))


@pytest.fixture
def reviewer_api(token_client):
    return Api(token_client("reviewer"))


@pytest.fixture
def idle_quiz(db):
    """For tests in which no trial is run."""
    return make_quiz(model="practice", size=5)
