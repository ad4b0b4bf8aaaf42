from celery import shared_task
from django.db import connection

from experiments.runner.dispatcher import dispatcher
from experiments.runner.runner import work_on


@shared_task(name="kibitzer.work_on", ignore_result=True)
def work_on_task(work_id: int) -> None:
    """This worker's part in a run, an iteration or a campaign: leased trials, the gate and optimizer steps."""
    with dispatcher.turn(work_id) as is_new:
        if is_new:
            try:
                work_on(work_id, dispatcher.stop, dispatcher.capacity)
            finally:
                connection.close()
