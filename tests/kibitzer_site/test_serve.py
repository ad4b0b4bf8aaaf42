import json
import signal
import socket
from contextlib import suppress

import psutil
import pytest

from tests.running_site import RunningSite, kibitzer, still_running
from tests.servers import wait_until

pytestmark = pytest.mark.slow


def children(site, name):
    found = []
    for child in psutil.Process(site.process.pid).children():
        with suppress(psutil.Error):
            if name in child.cmdline():
                found.append(child)
    return found


@pytest.mark.parametrize("set_up", ["site_env", pytest.param("team_env", marks=pytest.mark.services)])
def test_a_new_home_soon_has_iterations_to_review(request, set_up):
    env = request.getfixturevalue(set_up)
    with RunningSite(env) as site:
        assert "Sign out" in site.sign_in()
        wait_until(lambda: json.loads(site.get("/api/queue?kind=iteration"))["count"], seconds=180)
        assert kibitzer("login", env=env).stdout.startswith(f"{site.url}/sign-in/")
        (web,) = children(site, "web")
        assert {link.laddr.ip for link in web.net_connections("tcp") if link.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_it(site_env, number):
    with RunningSite(site_env) as site:
        site.sign_in()
        wait_until(lambda: json.loads(site.get("/api/trials?state=done"))["count"])
        processes = site.processes()
        site.process.send_signal(number)
        wait_until(lambda: not still_running(processes), seconds=15)
        assert site.process.wait() == (-number if number == signal.SIGKILL else 0)


def test_a_process_that_dies_is_replaced(site_env):
    with RunningSite(site_env) as site:
        (web,), (worker,) = children(site, "web"), wait_until(lambda: children(site, "worker"))
        family = [web, worker, *worker.children()]
        web.kill()
        worker.kill()
        wait_until(lambda: not still_running(family))
        wait_until(lambda: site.is_healthy() and children(site, "worker") not in ([], [worker]))
        assert "Sign out" in site.sign_in()


def test_a_taken_port_is_refused_even_if_its_holder_would_share(site_env):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as holder:
        result = kibitzer("serve", "--port", str(holder.getsockname()[1]), env=site_env)
    assert result.returncode == 2 and "is taken" in result.stderr
