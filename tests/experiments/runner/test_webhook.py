import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.utils import timezone

from experiments.models import Notice, ReviewItem, Work
from experiments.runner import webhook
from experiments.services import control, start
from experiments.services.limits import Limits
from tests.quiz import make_quiz
from tests.running_site import RunningSite


class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.has_heard.set()
        self.server.may_answer.wait()
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def chat(settings):
    with ThreadingHTTPServer(("127.0.0.1", 0), Chat) as server:
        server.bodies, server.status = [], 200
        server.has_heard, server.may_answer = threading.Event(), threading.Event()
        server.may_answer.set()
        server.url = settings.KIBITZER_WEBHOOK_URL = f"http://127.0.0.1:{server.server_port}/hooks/secret-part"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.may_answer.set()
        server.shutdown()


def waiting(title="A change", **fields):
    return ReviewItem.objects.create(kind="iteration", subject="quiz", title=title, url="/iterations/1/", **fields)


def test_an_item_is_announced_once_and_its_title_stays_text(db, chat, settings):
    waiting(state="measuring")
    waiting("<!channel> & <https://example.com|here>\n*now*", verdict="better", simulated=True)
    webhook.send_news()
    webhook.send_news()
    [body] = chat.bodies
    assert body["mrkdwn"] is False
    assert body["text"] == (
        "Awaiting review in quiz (better, simulated): &lt;!channel&gt; &amp; &lt;https://example.com|here&gt; *now*\n"
        f"{settings.KIBITZER_URL}/iterations/1/"
    )


def test_a_backlog_is_one_message(db, chat):
    for _ in range(12):
        waiting()
    webhook.send_news()
    webhook.send_news()
    [body] = chat.bodies
    assert body["text"].count("Awaiting") == 10 and "And 2 more" in body["text"]


def test_each_pause_is_announced_but_not_each_try_during_an_outage(db, chat):
    work = start.start_run(make_quiz(model="practice", size=3), 1, Limits())
    for resume_at in (None, None, timezone.now(), timezone.now()):
        control.pause(work, "No quota.")
        Work.objects.update(resume_at=resume_at)
        webhook.send_news()
        work = control.resume(work, Limits())
        webhook.send_news()
    assert ["by itself" in body["text"] for body in chat.bodies] == [False, False, True]
    assert "(run of quiz) has paused. No quota." in chat.bodies[0]["text"]


@pytest.mark.parametrize("fault", ["answered 500", "didn't answer"])
def test_a_failure_is_tried_again_later_and_the_log_keeps_the_address_secret(db, chat, caplog, monkeypatch, fault):
    waiting()
    chat.status = 500
    with monkeypatch.context() as patch:
        if fault == "didn't answer":
            patch.setattr(webhook, "TIMEOUT", 0.05)
            chat.may_answer.clear()
        webhook.send_news()
        webhook.send_news()
    assert fault in caplog.text and "secret-part" not in caplog.text and Notice.objects.get().tries == 1
    chat.status = 200
    chat.may_answer.set()
    Notice.objects.update(due_at=timezone.now())
    webhook.send_news()
    assert Notice.objects.values_list("tries", "due_at").get() == (2, None)


@pytest.mark.slow
def test_a_command_tells_a_chat_that_never_answers_and_still_ends(chat, site_env, tmp_path):
    chat.may_answer.clear()
    for words in ("init .", "new mine --from experiment.toml", "run mine --max-trials 1"):
        command = [sys.executable, "-m", "kibitzer_site", *words.split()]
        done = subprocess.run(command, cwd=tmp_path, env=site_env | {"KIBITZER_WEBHOOK_URL": chat.url}, timeout=120)
    assert done.returncode == 75 and "has paused" in chat.bodies[0]["text"]


@pytest.mark.slow
def test_a_worker_tells_of_the_first_examples(chat, site_env):
    with RunningSite(site_env | {"KIBITZER_WEBHOOK_URL": chat.url}):
        assert chat.has_heard.wait(120)
    assert "Awaiting review in practice-" in chat.bodies[0]["text"]
