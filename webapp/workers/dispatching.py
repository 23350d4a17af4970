"""Wakes idle Celery workers for the work that is queued."""

import logging
from collections import Counter
from typing import Any

from django.db import InterfaceError, OperationalError

from inference import broker
from webapp.jobs import walks
from webapp.jobs.models import QUEUES, State
from webapp.workers import fleet, leases

log = logging.getLogger(__name__)


def tend() -> None:
    """What a claim would do, for times when no worker is asking."""
    try:
        leases.take_back_lapsed()
        walks.plan()
    except (OperationalError, InterfaceError):
        leases.grant_grace()
        raise


class Dispatcher:
    """It compares the job table with Redis each time, and so mends whatever Redis has lost."""

    def __init__(self) -> None:
        self._app = broker.celery_app()
        self._connection: Any = None
        self._is_down = False

    def wake_workers(self) -> None:
        if not (wanted := wake_ups_wanted()):
            return
        try:
            self._top_up(wanted)
        except Exception as error:  # Redis's, kombu's and the system's.
            if not self._is_down:
                log.warning("Redis at %s is not answering: %s", broker.broker_name(), error)
            self._connection.collect()
            self._connection, self._is_down = None, True
        else:
            self._is_down = False

    def _top_up(self, wanted: Counter[str]) -> None:
        if self._connection is None:
            self._connection = self._app.connection_for_write()
            self._connection.ensure_connection(max_retries=0)
        channel = self._connection.default_channel
        for queue, count in wanted.items():
            for _ in range(count - channel.queue_declare(queue).message_count):
                self._app.send_task(broker.WORK_TASK, queue=queue, connection=self._connection)


def wake_ups_wanted() -> Counter[str]:
    """By queue. Work that any worker may do goes to the fastest kinds that are idle."""
    idle_ones = fleet.online().filter(token__is_local=False)
    for table in leases.TABLES:
        running = table.objects.filter(state=State.RUNNING, worker__isnull=False)
        idle_ones = idle_ones.exclude(pk__in=running.values_list("worker", flat=True))
    idle = Counter(idle_ones.values_list("queue", flat=True))

    def queued(queue: str) -> int:
        rows = (table.objects.filter(state=State.QUEUED, queue=queue) for table in leases.TABLES)
        return sum(len(each.values_list("id")[: idle.total()]) for each in rows)

    wanted, for_any = Counter[str](), queued("") if idle else 0
    for queue in reversed(QUEUES):
        own = min(idle[queue], queued(queue)) if idle[queue] > for_any else 0
        shared = min(idle[queue] - own, for_any)
        wanted[queue], for_any = own + shared, for_any - shared
    return +wanted
