"""Two workers against one, on PostgreSQL and Redis."""

import subprocess
import time

from tests.bench._harness import UNLIMITED, TimedModel, fresh_lab
from tests.servers import Postgres, Redis, wait_until

EACH = 32
DELAY = 0.5


def measure(large):
    calls = EACH * (120 if large else 40)
    one, two = (calls_per_second(workers, calls) for workers in (1, 2))
    measured = f"{two / one:.2f} times ({two:.0f} against {one:.0f} calls/s)"
    return [(f"two workers against one, {EACH} calls each, {DELAY} s mock", measured, "1.8 times", two / one >= 1.8)]


def calls_per_second(workers, calls):
    with Postgres() as postgres, Redis() as redis, TimedModel(DELAY) as mock:
        with fresh_lab(mock, KIBITZER_DATABASE_URL=postgres.url, KIBITZER_BROKER_URL=redis.url) as lab:
            lab.postgres = postgres
            lab.quiz("quiz", calls)
            for _ in range(workers):
                lab.spawn(f"worker --concurrency {EACH}", stderr=subprocess.PIPE).stderr.readline()
            lab.command(f"run quiz --seeds 1 --concurrency {2 * EACH} {UNLIMITED} --detach")
            wait_until(lambda: time.sleep(1) or not lab.count("work WHERE state != 'finished'"), 600)
        return mock.calls_per_second
