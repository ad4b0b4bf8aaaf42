import pytest

from tests.mock_model import MockModel


@pytest.fixture
def mock(monkeypatch):
    with MockModel() as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        yield model
