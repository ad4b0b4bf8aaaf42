"""A real `kibitzer serve`, and a browser's worth of HTTP to use it."""

import re
import subprocess
import sys
from contextlib import suppress
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import psutil

KIBITZER = [sys.executable, "-m", "kibitzer_site"]


def kibitzer(*arguments, env, **options):
    return subprocess.run([*KIBITZER, *arguments], env=env, capture_output=True, text=True, timeout=120, **options)


def browser(*handlers):
    return build_opener(ProxyHandler({}), HTTPCookieProcessor(), *handlers)


def still_running(processes):
    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    return [process for process in processes if alive(process)]


class RunningSite:
    def __init__(self, env, *arguments, program=KIBITZER, cwd=None):
        command = [*program, "serve", "--no-browser", "--port", "0", *arguments]
        self.process = subprocess.Popen(command, env=env, cwd=cwd, stdout=subprocess.PIPE, text=True)
        self.browser = browser()

    def __enter__(self):
        links = (re.search(r"(http\S+)/sign-in/\S+", line) for line in self.process.stdout)
        found = next(filter(None, links), None)
        assert found, "serve ended without printing a link"
        self.link, self.url = found.group(0, 1)
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate(timeout=30)

    def sign_in(self):
        return self.browser.open(self.link, timeout=60).read().decode()

    def get(self, path):
        return self.browser.open(self.url + path, timeout=60).read().decode()

    def is_healthy(self):
        with suppress(OSError):
            return "ok" in self.get("/healthz")
        return False

    def processes(self):
        supervisor = psutil.Process(self.process.pid)
        return [supervisor, *supervisor.children(recursive=True)]
