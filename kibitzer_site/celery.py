"""The Celery app. Import it after `bootstrap.setup()`, and only to run or send tasks."""

from celery import Celery
from django.conf import settings

# No Django fix-up: it would load the URL tree to run checks, and close the pool after every task.
app = Celery("kibitzer", broker=settings.KIBITZER_BROKER_URL, include=["experiments.tasks"], fixups=[])
app.conf.update(
    task_ignore_result=True,  # Results are rows in the database.
    accept_content=["json"],
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    worker_enable_remote_control=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
)
if settings.KIBITZER_BROKER_URL.startswith("memory:"):
    # Without a host, kombu warns.
    app.conf.update(broker_url="memory://localhost", broker_transport_options={"polling_interval": 0.02})
app.set_default()
