"""Generated requests against every operation, on a site that holds some of everything."""

import subprocess
import sys
from pathlib import Path

import pytest
from django.core.servers.basehttp import WSGIRequestHandler

from experiments.access.tokens import create_token
from experiments.models import Iteration, Problem, ReviewItem, Run, Trial, Work
from tests.quiz import measured, mock, quiz, run, saying  # noqa: F401

pytestmark = pytest.mark.slow
EXAMPLES = 25


def test_no_request_causes_a_server_error(quiz, admin_user, live_server, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr("experiments.services.start.MAX_SEEDS", 20)  # Or it plans and exports millions of trials.
    monkeypatch.setattr(WSGIRequestHandler, "disable_nagle_algorithm", True)  # Saves 40 ms a request.
    run(quiz)
    measured(quiz, saying(quiz, "Think twice."))
    rows = {"iteration": Iteration, "item": ReviewItem, "problem": Problem, "run": Run, "trial": Trial, "work": Work}
    real = "\n".join(f'"path.{name}_id" = {model.objects.earliest("pk").pk}' for name, model in rows.items())
    # Once with made-up addresses, then with real ones so that the bodies reach the services.
    for parameters in ("", f'[parameters]\n"path.name" = "quiz"\n{real}'):
        (tmp_path / "schemathesis.toml").write_text(parameters)
        command = [
            Path(sys.executable).with_name("schemathesis"),
            *("run", f"{live_server.url}/api/openapi.json", "--seed=1", f"--max-examples={EXAMPLES}"),
            *("--header", f"Authorization: Bearer {create_token(admin_user, 'schemathesis', 'admin')}"),
            "--checks=not_a_server_error,response_schema_conformance",
            "--phases=coverage,fuzzing",
            "--suppress-health-check=all",
            "--exclude-path=/api/connection-test",  # It would call whatever model a request names.
        ]
        subprocess.run(command, cwd=tmp_path, check=True)
