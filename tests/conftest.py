import os
import shutil

import pytest
from django.test import Client

MUST_RUN_IN_CI = ("browser", "services", "client")


def pytest_configure():
    # No test may reach a real provider or spend the developer's money.
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "OLLAMA_", "CLAUDE")):
            del os.environ[name]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and any(item.get_closest_marker(name) for name in MUST_RUN_IN_CI):
        report.outcome = "failed"
        report.longrepr = f"This test must not be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture
def make_user(db):
    from django.contrib.auth.models import User

    from experiments.access.roles import set_role

    def make(role, name=None, password=None):
        user = User.objects.create_user(name or role, password=password)
        set_role(user, role)
        return user

    return make


@pytest.fixture
def viewer(make_user):
    return make_user("viewer")


@pytest.fixture
def reviewer(make_user):
    return make_user("reviewer")


@pytest.fixture
def admin_user(make_user):
    return make_user("admin")


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client


@pytest.fixture
def viewer_client(viewer):
    return signed_in(viewer)


@pytest.fixture
def reviewer_client(reviewer):
    return signed_in(reviewer)


@pytest.fixture
def admin_client(admin_user):
    return signed_in(admin_user)


@pytest.fixture
def token_client(admin_user):
    """`token_client("viewer")` is a client that sends an admin's token of that scope."""
    from experiments.access.tokens import create_token

    return lambda scope: Client(headers={"Authorization": f"Bearer {create_token(admin_user, 'test', scope)}"})


@pytest.fixture
def site_env(tmp_path):
    """The environment for a `kibitzer` process with a fresh home of its own."""
    environment = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    return environment | {"KIBITZER_HOME": str(tmp_path / "home")}


@pytest.fixture
def postgres():
    from tests.servers import Postgres, postgres_program

    if not postgres_program("initdb"):
        pytest.skip("PostgreSQL is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture
def redis():
    from tests.servers import Redis

    if not shutil.which("redis-server"):
        pytest.skip("Redis is not installed")
    with Redis() as server:
        yield server


@pytest.fixture
def team_env(site_env, postgres, redis):
    return site_env | {"KIBITZER_DATABASE_URL": postgres.url, "KIBITZER_BROKER_URL": redis.url}
