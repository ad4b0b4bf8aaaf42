"""A hook endpoint of one trial's own, so that a trial is coached whether or not the site is running."""

import json
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer

from django.db import Error, connection

from coach.coaching import project_at
from coach.engine import Draw
from coach.hook_settings import with_hooks
from coach.live import answer_hook
from coach.models import Project
from coach.readers.loose import Json
from experiments.errors import InputError


@dataclass
class Listener:
    settings: Json  # For `claude --settings`.
    events: int = 0
    errors: int = 0


@contextmanager
def listening(speak: bool) -> Iterator[Listener]:
    # This project can't be edited, so that a version means the same coach in every trial.
    project = project_at("Trials of experiments", Project.Kind.TRIALS)
    draw: Draw | None = None if speak else lambda rule: ("observed", "mode")
    secret = secrets.token_urlsafe()

    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_POST(self) -> None:
            if not secrets.compare_digest(self.headers.get("Authorization", "").encode(), f"Bearer {secret}".encode()):
                return self.send_error(401)
            try:
                answer = answer_hook(self.rfile.read(int(self.headers["Content-Length"])), {}, project, draw)
            except (InputError, Error) as error:
                listener.errors += 1
                return self.send_error(500, explain=str(error))
            finally:
                connection.close()
            listener.events += 1
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())
            return None

        def log_message(self, *args: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        listener = Listener(with_hooks({}, f"http://127.0.0.1:{server.server_port}", secret, "", []))
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield listener
        finally:
            server.shutdown()
