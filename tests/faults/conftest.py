import pytest

from tests.faults.lab import Lab
from tests.mock_model import MockModel


@pytest.fixture
def model():
    with MockModel(record=False) as mock:
        yield mock


@pytest.fixture
def lab(site_env, model, tmp_path):
    with Lab(site_env | model.env, tmp_path) as embedded:
        yield embedded


@pytest.fixture(params=["embedded", pytest.param("team", marks=pytest.mark.services)])
def any_lab(request, model, tmp_path):
    env = request.getfixturevalue("team_env" if request.param == "team" else "site_env")
    with Lab(env | model.env, tmp_path) as either:
        if request.param == "team":
            either.postgres, either.redis = request.getfixturevalue("postgres"), request.getfixturevalue("redis")
        yield either
