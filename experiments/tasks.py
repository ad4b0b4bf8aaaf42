from celery import shared_task
from django.db import connection

from experiments.runner.broker import TASK
from experiments.runner.dispatcher import dispatcher


@shared_task(name=TASK)
def work_on_task(work_id: int) -> None:
    """This worker's part in a run, an iteration or a campaign: leased trials, the gate and optimizer steps."""
    try:
        dispatcher.join(work_id)
    finally:
        connection.close()
